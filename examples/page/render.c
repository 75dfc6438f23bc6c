/* Paints a picture on goroutines that never yield: polls preempt them, for each other and for the
 * page. Nothing is freed by hand. */
#include "scene.h"
#include <cowrt.h>

enum { WIDTH = 640, HEIGHT = 400, TILE = 40, COLUMNS = WIDTH / TILE, TILES = COLUMNS * HEIGHT / TILE };
enum { PAINTERS = 8, SAMPLES_IN_A_PASS = 2 };

/* The page copies TILE by TILE pixels of RGBA. */
COWRT_IMPORT("page", "draw") void draw(int x, int y, int size, const uint8_t *pixels, int samples);

typedef struct {
  int x, y, samples;
  Vector *light; /* for each pixel, the sum of its samples */
} Tile;

typedef struct {
  Scene scene;
  cowrt_chan *tiles;
  cowrt_wait_group painters;
  int samples;
} Picture;

/* Painters of any other picture stop. */
static Picture *volatile current;

static uint8_t shade(float light) { return 255 * sqrtf(light * (1 + light / 12) / (0.6f + light) / 1.15f); }

static void refine(const Picture *picture, Tile *tile) {
  Vector *light = cowrt_alloc_noscan(TILE * TILE * sizeof *light);
  uint8_t *pixels = cowrt_alloc_noscan(TILE * TILE * 4);
  uint32_t random = (tile->samples * HEIGHT + tile->y) * WIDTH + tile->x;
  tile->samples += SAMPLES_IN_A_PASS;
  for (int at = 0; at < TILE * TILE; at++) {
    if (tile->light) light[at] = tile->light[at];
    for (int sample = 0; sample < SAMPLES_IN_A_PASS; sample++) {
      float x = tile->x + at % TILE + uniform(&random), y = tile->y + at / TILE + uniform(&random);
      light[at] += trace(&picture->scene, (x - WIDTH / 2) / HEIGHT, y / HEIGHT - 0.5f, &random);
    }
    for (int channel = 0; channel < 3; channel++) {
      pixels[4 * at + channel] = shade(fminf(light[at][channel] / tile->samples, 3));
    }
    pixels[4 * at + 3] = 255;
  }
  tile->light = light;
  if (picture == current) draw(tile->x, tile->y, TILE, pixels, tile->samples);
}

static void paint(void *argument) {
  Picture *picture = argument;
  for (Tile *tile; picture == current && cowrt_chan_recv(picture->tiles, &tile);) {
    if (tile->samples >= picture->samples) break;
    refine(picture, tile);
    cowrt_chan_send(picture->tiles, &tile);
  }
  cowrt_wait_group_add(&picture->painters, -1);
}

/* Returns true once the picture is finished, or false if a later call has replaced it. */
COWRT_EXPORT("render") bool render(uint32_t seed, int samples) {
  Picture *picture = cowrt_alloc(sizeof *picture);
  arrange(&picture->scene, seed);
  picture->samples = samples;
  picture->tiles = cowrt_chan_new(sizeof(Tile *), TILES);
  for (int index = 0; index < TILES; index++) {
    Tile *tile = cowrt_alloc(sizeof *tile);
    *tile = (Tile){.x = index % COLUMNS * TILE, .y = index / COLUMNS * TILE};
    cowrt_chan_send(picture->tiles, &tile);
  }
  current = picture;
  cowrt_wait_group_add(&picture->painters, PAINTERS);
  for (int painter = 0; painter < PAINTERS; painter++) cowrt_go(paint, picture);
  cowrt_wait_group_wait(&picture->painters);
  return picture == current;
}

COWRT_EXPORT("goroutines") int goroutines(void) { return cowrt_goroutine_count(); }

COWRT_EXPORT("stats") cowrt_stats *stats(void) {
  static cowrt_stats latest;
  cowrt_read_stats(&latest);
  return &latest;
}
