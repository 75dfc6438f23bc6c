/* Loops after whose optimisation the only pointer left to an object may lie outside it.
 *
 * SHAPE(name, T, code) gives the code two objects, `T *a` and `T *b`, of BYTES bytes each, which
 * nothing else refers to. `n` is 32 and `k` is 1000, but the compiler cannot know. `text` has `n`
 * small letters, and `ids` has `n` numbers from 1000 to 1063.
 * All of it is valid C: it is the compiler that leaves the objects. main.c defines the
 * macros and types, and includes this list twice. */

/* A constant taken from the index. */
SHAPE(one_based, int, EACH(i, 1, n + 1) MIX(a[i - 1]))
SHAPE(one_based_sum, int, EACH(i, 1, n + 1) s += a[i - 1])
SHAPE(one_based_bytes, char, EACH(i, 1, n + 1) MIX(a[i - 1]))
SHAPE(one_based_doubles, double, EACH(i, 1, n + 1) MIX(a[i - 1] > 1e-100))
SHAPE(one_based_gather, int, EACH(i, 0, n) MIX(a[(text[i] & 31) - 1]))
SHAPE(one_based_squares, short, EACH(i, 1, n / 2) MIX(a[i * i - 1]))
SHAPE(years, int, EACH(year, 1970, 1970 + n) MIX(a[year - 1970]))
SHAPE(letters, int, EACH(i, 0, n) MIX(a[text[i] - 'a']))
SHAPE(letters_wide, int64_t, EACH(i, 0, n) MIX(a[text[i] - 'a'] >> 8))
SHAPE(histogram, int, EACH(i, 0, n) MIX(++a[text[i] - 'a']))
SHAPE(letters_until_nul, short, for (const char *c = text; STEP, *c; c++) MIX(a[*c - 'a']))
SHAPE(letter_pairs, char, EACH(i, 1, n) MIX(a[(text[i - 1] - 'a') * 26 + text[i] - 'a']))
SHAPE(two_tables, int, EACH(i, 0, n) MIX(a[text[i] - 'a'] ^ b[text[i] - 'Z']))
SHAPE(table_of_a_table, char, EACH(i, 0, n) MIX(b[(a[text[i] - 'a'] | 64) - 64]))
SHAPE(heap_parents, int, EACH(i, 2, n) for (int j = i; STEP, j > 1; j /= 2) MIX(a[j / 2 - 1]))
SHAPE(letter_bytes, char, EACH(i, 0, n) MIX(a[text[i] - 'a']))
SHAPE(letter_floats, float, EACH(i, 0, n) MIX(a[text[i] - 'a'] > 1e-20f))
SHAPE(letter_sum, int, EACH(round, 0, n / 8) EACH(i, round, n) s += a[text[i] - 'a'])
SHAPE(last_seen, int, EACH(i, 0, n) MIX(a[text[i] - 'a']), a[text[i] - 'a'] = i)
SHAPE(rare_letters, int, EACH(i, 0, n) if (text[i] > 's') MIX(a[text[i] - 's']))
SHAPE(one_based_chain, char,
      for (int i = 0, j = 1; STEP, i < n; i++) MIX(j = (a[j - 1] & 63) + 1 + i))
SHAPE(fenwick_tree, int, EACH(i, 1, n) for (int j = i; STEP, j > 0; j &= j - 1) MIX(a[j - 1]))
SHAPE(binary_search, int, for (int low = 1, high = 8 * n; STEP, low < high;) {
  int middle = (low + high) / 2;
  MIX(a[middle - 1]);
  if (middle & 2) low = middle + 1;
  else high = middle;
})
SHAPE(collatz, short,
      for (int j = n - 25; STEP, j > 1; j = j & 1 ? 3 * j + 1 : j / 2) MIX(a[j - 1]))

/* A variable taken from the index. */
SHAPE(offset, int, EACH(i, k, k + n) MIX(a[i - k]))
SHAPE(offset_sum, int, EACH(i, k, k + 4 * n) s += a[i - k])
SHAPE(offset_gather, int, EACH(i, 0, n) MIX(a[text[i] + 903 - k]))
SHAPE(offset_of_two, int, EACH(i, k, k + n) MIX(a[i - k] + b[i - k + 1]))
SHAPE(offset_both_ways, int, EACH(i, k, k + n) MIX(a[i - k] - b[k + n - i]))
SHAPE(offset_strided, short, for (int i = k; STEP, i < k + 3 * n; i += 3) MIX(a[i - k]))
SHAPE(offset_doubling, char, for (int i = k; STEP, i < k + 20 * n; i += i - k + 1) MIX(a[i - k]))
SHAPE(late_start, int, EACH(i, 0, k / 8) if (i >= k / 10) MIX(a[i - k / 10]))
SHAPE(window, int, EACH(i, 0, 2 * n) MIX(i < n ? b[i] : b[i] - a[i - n]))
SHAPE(convolution, int,
      EACH(i, 0, n / 4) EACH(j, 0, n / 4) if (j <= i) MIX(a[i - j] * (unsigned)b[j]))
SHAPE(knapsack, unsigned, EACH(w, n / 2, n / 2 + 3) EACH_DOWN(c, n, w - 1) MIX(a[c] += b[c - w]))
SHAPE(negative_indices, int, EACH(i, -k, n - k) MIX(a[i + k]))
SHAPE(offset_gather_bytes, char, int low = k - 903; EACH(i, 0, n) MIX(a[text[i] - low]))
SHAPE(counting_sort, int, int low = text[12]; EACH(i, 0, n) MIX(a[text[i] - low + 20]++))
SHAPE(far_gather, int, EACH(i, 0, n) MIX(a[ids[i] - k]))
SHAPE(far_gather_of_two, int, EACH(i, 0, n) MIX(a[ids[i] - k] - b[ids[n - 1 - i] - k]))
SHAPE(far_scatter, int, EACH(i, 0, n) MIX(a[ids[i] - 1000] += i))
SHAPE(far_gather_wide, int64_t, EACH(i, 0, n) MIX(a[ids[i] - 1000] >> 16))
SHAPE(late_start_of_two, short,
      EACH(i, 0, k / 8) if (i >= k / 10) MIX(a[i - k / 10] + b[i - k / 11]))
SHAPE(delay_line, int, EACH(i, 0, 2 * n) if (i >= n) MIX(a[i - n]); else MIX(text[i]))
SHAPE(late_constant_start, int, EACH(i, 0, 4 * n) if (i >= 100) MIX(a[i - 100]))

/* Walks down, and from the end. */
SHAPE(reversed, int, EACH_DOWN(i, n, 0) MIX(a[i - 1]))
SHAPE(reversed_sum, int, EACH_DOWN(i, 4 * n, 0) s += a[i - 1])
SHAPE(mirrored, int, EACH(i, 0, n) MIX(a[n - 1 - i]))
SHAPE(reversed_unsigned, short, for (size_t i = n; STEP, i--;) MIX(a[i]))
SHAPE(reversed_pointer, int, for (int *p = a + n; STEP, p != a;) MIX(*--p))
SHAPE(reversed_pairs, int, for (int i = n; STEP, i >= 2; i -= 2) MIX(a[i - 1] - a[i - 2]))
SHAPE(reversed_copy, int, EACH(i, 0, n) b[i] = a[n - 1 - i]; EACH(i, 1, n) MIX(b[i - 1]))
SHAPE(back_from_the_end, int, int *end = END(a); EACH(i, 1, n) MIX(end[-i]))
SHAPE(up_to_the_end, int, int *end = END(a); EACH(i, -n, 0) MIX(end[i]))
SHAPE(walk_to_the_end, int, int *p = END(a) - n; while (STEP, p != END(a)) MIX(*p++); MIX(p[-n]))
SHAPE(stride_past_the_end, int, EACH(i, 0, n / 8) MIX(a[i * 80]); EACH(i, 1, n) MIX(b[i - 1]))
SHAPE(palindrome, char, for (int i = 1, j = n; STEP, i < j; i++, j--) MIX(a[i - 1] * a[j - 1]))
SHAPE(reversed_bytes, char, for (char *p = a + n; STEP, p != a;) MIX(*--p))
SHAPE(reversed_letters, int, EACH_DOWN(i, n, 0) MIX(a[text[i - 1] - 'a']))
SHAPE(mirrored_letters, int, EACH(i, 0, n) MIX(a[4 * k + 122 - text[i] - 4000]))
SHAPE(mirrored_ids, int, EACH(i, 0, n) MIX(a[1100 - ids[i]]))
SHAPE(mirrored_late, int, EACH(i, 0, 10 * n) if (i > 9 * n) MIX(a[10 * n - i]))
SHAPE(beyond_the_end, char, EACH(i, 0, n) MIX(a[2 * k - ids[i]]))
SHAPE(insertion_sort, int, EACH(i, 1, n / 2) {
  int value = a[i], j = i;
  for (; STEP, j > 0 && a[j - 1] > value; j--) a[j] = a[j - 1];
  MIX(a[j] = value);
})

/* Two objects that the compiler may reach through one pointer and their distance. */
SHAPE(in_step, int, for (int *p = a, *q = b; STEP, p != a + n;) MIX(*p++ ^ *q++))
SHAPE(index_by_difference, int, for (int *p = a; STEP, p != a + n; p++) MIX(*p + b[p - a]))
SHAPE(bytes_by_difference, char, for (char *p = a; STEP, p != a + n; p++) MIX(*p + b[p - a]))
SHAPE(in_step_down, char, for (char *p = a + n; STEP, p != a; p--) MIX(p[-1] + b[p - a - 1]))
SHAPE(may_overlap, int, EACH(i, 1, 4 * n) b[i - 1] += a[i]; EACH(i, 1, n) MIX(b[i - 1]))
SHAPE(in_step_down_wide, int, for (int *p = a + n, *q = b + n; STEP, p != a;) MIX(*--p - *--q))
SHAPE(copy_by_letter, int, EACH(i, 0, n) MIX(b[text[i] - 'a'] += a[ids[i] - 1000] & 255))
SHAPE(merge, int,
      for (int i = 1, j = 1; STEP, i + j < n;) MIX(a[i - 1] < b[j - 1] ? a[i++] : b[j++]))

/* A choice of base. */
SHAPE(chosen_before, int, int *p = k > n ? a : b; EACH(i, 0, n) MIX(p[text[i] - 'a']))
SHAPE(chosen_inside, int, EACH(i, 0, n) MIX((text[i] & 1 ? a : b)[text[i] - 'a']))
SHAPE(chosen_offsets, int, EACH(i, k, k + n) MIX(*(i & 1 ? &a[i - k] : &b[i - k + 2])))
SHAPE(chosen_ids, short, short *p = text[0] & 1 ? b : a; EACH(i, 0, n) MIX(p[ids[i] - 1000]))
SHAPE(chosen_of_three, int, static int spare[26];
      int *p = n < 0 ? spare : k < 0 ? b : a; EACH(i, 0, n) MIX(p[text[i] - 'a']))
SHAPE(chosen_branches, int, EACH(i, 0, n) if (text[i] < 'n') MIX(a[text[i] - 'a']);
      else s ^= b[text[i] - 'n'] + 1)
SHAPE(chosen_each_round, int, EACH(round, 0, n / 8) {
  int *p = round & 1 ? a : b;
  EACH(i, 0, n / 4) MIX(p[ids[i] - 1000]);
})
SHAPE(swapped, int, EACH(round, 0, n / 8) {
  EACH(i, 0, n / 4) MIX(a[text[i] - 'a']);
  int *other = a;
  a = b, b = other;
})
SHAPE(switched_midway, int, EACH(i, 0, n) {
  if (i == n / 2) a = b;
  MIX(a[text[i] - 'a']);
})

/* Structs and more dimensions. */
SHAPE(points, point, EACH(i, 1, n + 1) MIX(a[i - 1].x + a[i - 1].z))
SHAPE(points_by_letter, point, EACH(i, 0, n) MIX(a[text[i] - 'a'].y))
SHAPE(points_reversed, point, EACH_DOWN(i, n, 0) MIX(a[i - 1].z - b[n - i].y))
SHAPE(items, item, EACH(i, k, k + n) MIX(a[i - k].key + a[i - k].weight))
SHAPE(flexible_array, vector, EACH(i, 0, n) MIX(a->cells[text[i] - 'a']))
SHAPE(rows, row, EACH(i, 1, n / 4) EACH(j, 1, n / 4) MIX(a[i - 1][j - 1]))
SHAPE(columns, row, EACH(j, 1, n / 4) EACH_DOWN(i, n / 4, 0) MIX(a[i - 1][j - 1]))
SHAPE(rows_by_letter, row, EACH(i, 0, n) MIX(a[text[i] - 'a'][i % 8]))
SHAPE(flat_matrix, char, EACH(i, 1, n / 4) EACH(j, 1, n / 4) MIX(a[(i - 1) * n + j - 1]))
SHAPE(planes, plane, EACH(i, k, k + n / 8) EACH(j, 1, n / 8) MIX(a[i - k][j - 1][i % 4]))
SHAPE(points_by_id, point, EACH(i, 0, n) MIX(a[ids[i] - 1000].x - a[ids[i] - 1000].z))
SHAPE(items_by_letter, item, EACH(i, 0, n) MIX(a[text[i] - 'a'].key + a[text[i] - 'a'].tag))
SHAPE(column_by_letter, row, EACH(j, 0, n / 8) EACH(i, 0, n) MIX(a[text[i] - 'a'][j]))
SHAPE(planes_by_letter, plane, EACH(i, 0, n) MIX(a[text[i] - 'a'][i / 4 % 4][i % 4]))
SHAPE(transitions, char, for (int i = 0, state = 0; STEP, i < n; i++)
      MIX(state = ((char(*)[26])a)[state][text[i] - 'a'] & 31))

/* A suspension deeper down, or in a loop that does not touch the object. */
SHAPE(across_a_call, int, EACH(i, 0, n) MIX(a[slowly(text[i]) - 'a']))
SHAPE(between_calls, short, EACH(i, 0, n) MIX(slowly(a[ids[i] - 1000]) + slowly(i)))
SHAPE(across_another_loop, int, EACH(i, 0, n / 4) {
  EACH(j, 0, n / 4) MIX(text[j]);
  MIX(a[text[i] - 'a']);
})
