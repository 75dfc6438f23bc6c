/* A small path tracer: spheres on a floor at dusk. It knows nothing of goroutines. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef float Vector __attribute__((ext_vector_type(3)));

typedef enum { POLISHED, METAL, LAMP } Finish;

typedef struct {
  Vector centre, colour;
  float radius;
  Finish finish;
} Sphere;

enum { SPHERES = 22, BOUNCES = 5 };

typedef struct {
  Sphere spheres[SPHERES];
} Scene;

/* From 0 up to 1. */
static float uniform(uint32_t *state) {
  uint32_t bits = *state = *state * 747796405 + 2891336453;
  bits = (bits ^ bits >> 15) * 2246822519;
  return (bits >> 8) / 16777216.0f;
}

static float dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static Vector unit(Vector v) { return v / sqrtf(dot(v, v)); }
static Vector mix(Vector a, Vector b, float share) { return a + (b - a) * share; }

static Vector in_ball(uint32_t *random) {
  for (;;) {
    Vector v = (Vector){uniform(random), uniform(random), uniform(random)} * 2 - 1;
    if (dot(v, v) < 1) return v;
  }
}

static void arrange(Scene *scene, uint32_t random) {
  static const Vector palette[] = {
      {0.9, 0.2, 0.12}, {0.05, 0.5, 0.55}, {0.95, 0.62, 0.15}, {0.85, 0.85, 0.85}, {0.2, 0.22, 0.7}};
  for (int placed = 0; placed < SPHERES;) {
    bool is_large = placed < 3;
    float radius = is_large ? 1.05f - 0.17f * placed : 0.16f + 0.2f * uniform(&random);
    float x = (uniform(&random) - 0.5f) * (is_large ? 5.4f : 8);
    float z = is_large ? 0.4f - 2 * uniform(&random) : 3.2f - 5 * uniform(&random);
    Sphere sphere = {{x, radius, z}, palette[(int)(5 * uniform(&random))], radius, POLISHED};
    if (placed % 4 == 0) sphere.finish = METAL, sphere.colour = mix(sphere.colour, 0.95f, 0.65f);
    if (placed % 5 == 3) sphere.finish = LAMP, sphere.colour = (Vector){3.2, 1.9, 0.8};
    bool fits = true;
    for (int other = 0; other < placed; other++) {
      Vector apart = scene->spheres[other].centre - sphere.centre;
      fits &= sqrtf(dot(apart, apart)) > radius + scene->spheres[other].radius + 0.1f;
    }
    /* The large ones may leave no room for each other, so a clash among them starts again. */
    if (fits) scene->spheres[placed++] = sphere;
    else if (is_large) placed = 0;
  }
}

static const Vector TO_SUN = {-0.78, 0.48, 0.4}, SUNLIGHT = {2.6, 1.75, 1.05};

static Vector sky(Vector direction) {
  float height = sqrtf(direction.y > 0 ? direction.y : 0);
  return mix((Vector){1.0, 0.36, 0.16}, (Vector){0.05, 0.09, 0.3}, height < 0.42f ? height / 0.42f : 1);
}

/* The nearest sphere that is closer than `distance`, which it then shortens. */
static const Sphere *nearest(const Scene *scene, Vector from, Vector direction, float *distance) {
  const Sphere *found = 0;
  for (const Sphere *each = scene->spheres; each < scene->spheres + SPHERES; each++) {
    Vector to = each->centre - from;
    float along = dot(to, direction), square = along * along - dot(to, to) + each->radius * each->radius;
    if (square <= 0) continue;
    float entry = along - sqrtf(square);
    if (entry > 1e-3f && entry < *distance) *distance = entry, found = each;
  }
  return found;
}

/* What the sun adds to a matte surface, with soft shadows. */
static Vector sunlight(const Scene *scene, Vector at, Vector normal, uint32_t *random) {
  Vector direction = unit(TO_SUN + in_ball(random) * 0.12f);
  float distance = INFINITY, facing = dot(normal, direction);
  return facing > 0 && !nearest(scene, at, direction, &distance) ? SUNLIGHT * facing : 0;
}

/* The light along one random path through the point (x, y) of a picture whose height is 1. */
static Vector trace(const Scene *scene, float x, float y, uint32_t *random) {
  Vector eye = {0, 1.7, 8.5}, from = eye + in_ball(random) * 0.06f, weight = 1, light = 0;
  bool mirrors = true;
  Vector direction = unit(eye + (Vector){x * 0.52f, -y * 0.52f - 0.12f, -1} * 8.5f - from);
  for (int bounce = 0; bounce < BOUNCES; bounce++) {
    float distance = direction.y < 0 ? -from.y / direction.y : INFINITY;
    const Sphere *hit = nearest(scene, from, direction, &distance);
    if (!hit && mirrors && dot(direction, TO_SUN) > 0.985f) return light + weight * SUNLIGHT * 3;
    if (!hit && direction.y >= 0) return light + weight * sky(direction);
    if (hit && hit->finish == LAMP) return light + weight * hit->colour;
    if (!hit && distance > 10) {
      /* The floor fades into the sky. */
      float haze = (distance - 10) / (distance + 25);
      light += weight * sky(direction) * haze * haze;
      weight *= 1 - haze * haze;
    }
    from += direction * distance;
    from.y = hit ? from.y : 0;
    Vector normal = hit ? unit(from - hit->centre) : (Vector){0, 1, 0};
    bool is_dark = ((int)floorf(from.x * 0.8f) ^ (int)floorf(from.z * 0.8f)) & 1;
    Vector colour = hit ? hit->colour : is_dark ? (Vector){0.04, 0.05, 0.08} : (Vector){0.17, 0.17, 0.21};
    float facing = -dot(direction, normal), grazing = (1 - facing) * (1 - facing);
    bool is_metal = hit && hit->finish == METAL;
    mirrors = is_metal || uniform(random) < 0.05f + 0.6f * grazing * grazing;
    if (is_metal || !mirrors) weight *= colour;
    if (!mirrors) light += weight * sunlight(scene, from, normal, random);
    direction = mirrors ? unit(direction + normal * (2 * facing) + in_ball(random) * (hit ? 0.02f : 0.07f))
                        : unit(normal * 1.001f + unit(in_ball(random)));
  }
  return light;
}
