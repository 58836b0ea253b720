// Kernels of other kinds, second batch. Sizes are in batches.cpp.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void global_histogram(global uint* bins, global const uchar* pixels) {
  atomic_inc(&bins[pixels[get_global_id(0)]]);
}

kernel void apply_curve(global uchar4* out, global const uchar4* in, constant uchar* curve) {
  size_t i = get_global_id(0);
  uchar4 p = in[i];
  out[i] = (uchar4)(curve[p.x], curve[p.y], curve[p.z], p.w);
}

kernel void rotate_image(global float* out, global const float* in, int width, int height, float angle) {
  int x = get_global_id(0), y = get_global_id(1);
  float dx = x - 0.5f * width, dy = y - 0.5f * height;
  float u = cos(angle) * dx - sin(angle) * dy + 0.5f * width, v = sin(angle) * dx + cos(angle) * dy + 0.5f * height;
  int column = (int)floor(u), row = (int)floor(v);
  float value = 0.0f;
  if (column >= 0 && row >= 0 && column < width - 1 && row < height - 1) {
    global const float* p = in + row * width + column;
    value = mix(mix(p[0], p[1], u - column), mix(p[width], p[width + 1], u - column), v - row);
  }
  out[y * width + x] = value;
}

kernel void sha1_blocks(global uint* digest, global const uint* message) {
  uint i = get_global_id(0), w[80];
  for (int t = 0; t < 16; t++) w[t] = message[i * 16 + t];
  for (int t = 16; t < 80; t++) w[t] = rotate(w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16], 1u);
  uint a = 0x67452301, b = 0xefcdab89, c = 0x98badcfe, d = 0x10325476, e = 0xc3d2e1f0;
  for (int t = 0; t < 80; t++) {
    uint f = t < 20 ? bitselect(d, c, b) + 0x5a827999
           : t < 40 ? (b ^ c ^ d) + 0x6ed9eba1
           : t < 60 ? ((b & c) | (d & (b | c))) + 0x8f1bbcdc
                    : (b ^ c ^ d) + 0xca62c1d6;
    uint next = rotate(a, 5u) + f + e + w[t];
    e = d; d = c; c = rotate(b, 30u); b = a; a = next;
  }
  digest[i] = a ^ b ^ c ^ d ^ e;
}

kernel void lower_bound(global int* position, global const uint* keys, global const uint* sorted, int count) {
  uint key = keys[get_global_id(0)];
  int low = 0, high = count;
  while (low < high) {
    int middle = (low + high) / 2;
    if (sorted[middle] < key) low = middle + 1;
    else high = middle;
  }
  position[get_global_id(0)] = low;
}

kernel void dot_product(global double* partial, global const double* a, global const double* b, int n) {
  local double sums[128];
  double sum = 0.0;
  for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) sum += a[i] * b[i];
  size_t l = get_local_id(0);
  sums[l] = sum;
  for (size_t s = get_local_size(0) / 2; s > 0; s >>= 1) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (l < s) sums[l] += sums[l + s];
  }
  if (l == 0) partial[get_group_id(0)] = sums[0];
}

kernel void lennard_jones(global float4* force, global const float4* position, global const int* neighbour, int count, int n) {
  int i = get_global_id(0);
  float4 p = position[i];
  float3 f = 0.0f;
  for (int j = 0; j < count; j++) {
    float3 d = p.xyz - position[neighbour[j * n + i]].xyz;
    float r2 = dot(d, d) + 0.1f;
    if (r2 < 0.8f) {
      float r6 = 1.0f / (r2 * r2 * r2);
      f += fabs(d) * (r6 * (1.5f * r6 - 0.2f) / r2);
    }
  }
  force[i] = (float4)(f, 0.0f);
}

kernel void softmax_rows(global float* out, global const float* in, int columns) {
  global const float* row = in + get_global_id(0) * columns;
  float most = -INFINITY, sum = 0.0f;
  for (int j = 0; j < columns; j++) most = fmax(most, row[j]);
  for (int j = 0; j < columns; j++) sum += exp(row[j] - most);
  for (int j = 0; j < columns; j++) out[get_global_id(0) * columns + j] = exp(row[j] - most) / sum;
}

kernel void game_of_life(global uchar* next, global const uchar* cells, int width, int height) {
  int i = get_global_id(0), x = i % width, y = i / width, alive = 0;
  for (int dy = -1; dy <= 1; dy++)
    for (int dx = -1; dx <= 1; dx++)
      if (dx || dy) alive += cells[(y + dy + height) % height * width + (x + dx + width) % width];
  next[i] = alive == 3 || (alive == 2 && cells[i]);
}

kernel void fft_pass(global float2* out, global const float2* in, int span) {
  int i = get_global_id(0), half_size = get_global_size(0), k = i & (span - 1);
  float2 a = in[i], b = in[i + half_size];
  float c, s = sincos(-M_PI_F * k / span, &c);
  b = (float2)(b.x * c - b.y * s, b.x * s + b.y * c);
  out[2 * i - k] = a + b;
  out[2 * i - k + span] = a - b;
}
