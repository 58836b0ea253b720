// Kernels of other kinds, fourth batch. Sizes are in batches.cpp.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void blend_alpha(global uchar4* out, global const uchar4* front, global const uchar4* back) {
  size_t i = get_global_id(0);
  uint4 a = convert_uint4(front[i]), b = convert_uint4(back[i]);
  out[i] = convert_uchar4((a * a.w + b * (255 - a.w) + 127) / 255);
}

kernel void block_match(global int* disparity, global const uchar* left, global const uchar* right, int width, int height, int range) {
  int x = get_global_id(0), y = get_global_id(1), best = 0;
  uint least = UINT_MAX;
  if (x >= range + 2 && y >= 2 && x < width - 2 && y < height - 2)
    for (int d = 0; d < range; d++) {
      uint cost = 0;
      for (int j = -2; j <= 2; j++)
        for (int i = -2; i <= 2; i++) cost += abs_diff(left[(y + j) * width + x + i], right[(y + j) * width + x + i - d]);
      if (cost < least) { least = cost; best = d; }
    }
  disparity[y * width + x] = best;
}

#define QUARTER(a, b, c, d) \
  s[a] += s[b]; s[d] = rotate(s[d] ^ s[a], 16u); s[c] += s[d]; s[b] = rotate(s[b] ^ s[c], 12u); \
  s[a] += s[b]; s[d] = rotate(s[d] ^ s[a], 8u); s[c] += s[d]; s[b] = rotate(s[b] ^ s[c], 7u);

kernel void chacha_stream(global uint* out, constant uint* key) {
  uint block = get_global_id(0), s[16];
  for (int k = 0; k < 16; k++) s[k] = k == 12 ? block : key[k];
  for (int round = 0; round < 10; round++) {
    QUARTER(0, 4, 8, 12) QUARTER(1, 5, 9, 13) QUARTER(2, 6, 10, 14) QUARTER(3, 7, 11, 15)
    QUARTER(0, 5, 10, 15) QUARTER(1, 6, 11, 12) QUARTER(2, 7, 8, 13) QUARTER(3, 4, 9, 14)
  }
  for (int k = 0; k < 16; k++) out[block * 16 + k] = s[k] + (k == 12 ? block : key[k]);
}

kernel void rank_sort(global uint* out, global const uint* keys) {
  local uint tile[128];
  int l = get_local_id(0), rank = 0;
  uint mine = tile[l] = keys[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int j = 0; j < get_local_size(0); j++) rank += tile[j] < mine || (tile[j] == mine && j < l);
  out[get_group_id(0) * get_local_size(0) + rank] = mine;
}

kernel void great_circles(global double* nearest, global const double2* from, global const double2* to, int count) {
  double2 a = from[get_global_id(0)];
  double least = 10.0;
  for (int j = 0; j < count; j++) {
    double s = sin(0.5 * (to[j].x - a.x)), t = sin(0.5 * (to[j].y - a.y)), h = s * s + cos(a.x) * cos(to[j].x) * t * t;
    least = fmin(least, 2.0 * atan2(sqrt(h), sqrt(1.0 - h)));
  }
  nearest[get_global_id(0)] = least;
}

constant int step_x[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, step_y[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};

kernel void lattice_boltzmann(global float* out, global const float* in, int width, int height, float omega) {
  int x = get_global_id(0), y = get_global_id(1);
  float f[9], density = 0.0f, ux = 0.0f, uy = 0.0f;
  for (int q = 0; q < 9; q++) {
    f[q] = 0.1f + in[(q * height + (y - step_y[q] + height) % height) * width + (x - step_x[q] + width) % width];
    density += f[q]; ux += step_x[q] * f[q]; uy += step_y[q] * f[q];
  }
  ux /= density; uy /= density;
  for (int q = 0; q < 9; q++) {
    float along = 3.0f * (step_x[q] * ux + step_y[q] * uy), weight = q == 0 ? 4.0f / 9 : q < 5 ? 1.0f / 9 : 1.0f / 36;
    out[(q * height + y) * width + x] = mix(f[q], weight * density * (1.0f + along + 0.5f * along * along - 1.5f * (ux * ux + uy * uy)), omega);
  }
}

typedef struct { float price; int quantity; short region; char flag; } Order;

kernel void revenue_by_region(global int* totals, global const Order* orders, int count) {
  int i = get_global_id(0);
  if (i < count && orders[i].flag & 1) atomic_add(&totals[orders[i].region & 63], orders[i].quantity & 255);
}

kernel void binomial_tree(global float* price, global const float* spot, int steps) {
  local float value[256];
  int l = get_local_id(0);
  value[l] = fmax((50.0f + 50.0f * spot[get_group_id(0)]) * exp(0.02f * (2 * l - steps)) - 70.0f, 0.0f);
  for (int level = steps; level > 0; level--) {
    barrier(CLK_LOCAL_MEM_FENCE);
    float next = l < level ? 0.505f * value[l + 1] + 0.494f * value[l] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (l < level) value[l] = next;
  }
  if (l == 0) price[get_group_id(0)] = value[0];
}

kernel void polynomial_wide(global float8* out, global const float8* in, constant float* coefficient, int degree) {
  float8 x = in[get_global_id(0)], sum = 0.0f;
  for (int k = 0; k <= degree; k++) sum = sum * x + coefficient[k];
  out[get_global_id(0)] = sum;
}

kernel void edit_distance(global int* distance, global const uchar* words, constant uchar* query, int length) {
  int row[33];
  for (int j = 0; j <= length; j++) row[j] = j;
  for (int i = 1; i <= length; i++) {
    uchar letter = words[get_global_id(0) * length + i - 1];
    int diagonal = row[0];
    row[0] = i;
    for (int j = 1; j <= length; j++) {
      int best = min(min(row[j], row[j - 1]) + 1, diagonal + (letter != query[j - 1]));
      diagonal = row[j];
      row[j] = best;
    }
  }
  distance[get_global_id(0)] = row[length];
}
