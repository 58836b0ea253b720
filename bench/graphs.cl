// Whole programs of several kernels. pipelines.cpp says how they are chained.

// ---- Conjugate gradients for Poisson's equation on a square grid. The scalars stay on the device.

kernel void poisson(global float* out, global const float* p, int n) {
  int x = get_global_id(0), y = get_global_id(1), i = y * n + x;
  float sum = 4.5f * p[i];
  if (x > 0) sum -= p[i - 1];
  if (x < n - 1) sum -= p[i + 1];
  if (y > 0) sum -= p[i - n];
  if (y < n - 1) sum -= p[i + n];
  out[i] = sum;
}

kernel void dot_groups(global float* partial, global const float* a, global const float* b) {
  local float sums[256];
  int lid = get_local_id(0);
  sums[lid] = a[get_global_id(0)] * b[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int half_size = 128; half_size > 0; half_size /= 2) {
    if (lid < half_size) sums[lid] += sums[lid + half_size];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (lid == 0) partial[get_group_id(0)] = sums[0];
}

kernel void sum_partials(global float* total, global const float* partial, int count) {
  local float sums[256];
  int lid = get_local_id(0);
  float sum = 0.0f;
  for (int i = lid; i < count; i += 256) sum += partial[i];
  sums[lid] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int half_size = 128; half_size > 0; half_size /= 2) {
    if (lid < half_size) sums[lid] += sums[lid + half_size];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (lid == 0) *total = sums[0];
}

kernel void assign_scaled(global float* out, global const float* in, float factor) {
  out[get_global_id(0)] = factor * in[get_global_id(0)];
}

kernel void add_multiple(global float* y, global const float* x, global const float* above, global const float* below,
                         float sign) {
  int i = get_global_id(0);
  y[i] += sign * (*above / *below) * x[i];
}

kernel void next_direction(global float* p, global const float* r, global const float* above,
                           global const float* below) {
  int i = get_global_id(0);
  p[i] = r[i] + (*above / *below) * p[i];
}

// ---- Sound on a staggered grid, whose launches are rounded up to whole groups.

kernel void push_velocity(global float* vx, global float* vy, global const float* p, int w, int h, float dt) {
  int x = get_global_id(0), y = get_global_id(1);
  if (x >= w - 1 || y >= h - 1) return;
  vx[y * w + x] -= dt * (p[y * w + x + 1] - p[y * w + x]);
  vy[y * w + x] -= dt * (p[(y + 1) * w + x] - p[y * w + x]);
}

kernel void push_pressure(global float* p, global const float* vx, global const float* vy, global const float* speed,
                          int w, int h, float dt) {
  int x = get_global_id(0), y = get_global_id(1);
  if (x < 1 || y < 1 || x >= w || y >= h) return;
  int i = y * w + x;
  p[i] -= dt * speed[i] * speed[i] * (vx[i] - vx[i - 1] + vy[i] - vy[i - w]);
}

// ---- A camera: from a sensor's mosaic to sharpened RGBA bytes.

kernel void subtract_black(global float* out, global const ushort* raw, float black) {
  size_t i = get_global_id(0);
  out[i] = fmax((float)raw[i] - black, 0.0f) / (4095.0f - black);
}

#define AT(image, dx, dy) image[clamp(y + (dy), 0, h - 1) * w + clamp(x + (dx), 0, w - 1)]

kernel void demosaic(global float* r, global float* g, global float* b, global const float* in, int w, int h) {
  int x = get_global_id(0), y = get_global_id(1);
  float own = AT(in, 0, 0), across = 0.5f * (AT(in, -1, 0) + AT(in, 1, 0)), down = 0.5f * (AT(in, 0, -1) + AT(in, 0, 1));
  float corners = 0.25f * (AT(in, -1, -1) + AT(in, 1, -1) + AT(in, -1, 1) + AT(in, 1, 1));
  bool odd_x = x & 1, odd_y = y & 1;
  r[y * w + x] = odd_y ? (odd_x ? corners : down) : (odd_x ? across : own);
  g[y * w + x] = odd_x == odd_y ? 0.5f * (across + down) : own;
  b[y * w + x] = odd_y ? (odd_x ? own : across) : (odd_x ? down : corners);
}

kernel void correct_colour(global float* r, global float* g, global float* b) {
  size_t i = get_global_id(0);
  float red = r[i], green = g[i], blue = b[i];
  r[i] = 1.6f * red - 0.4f * green - 0.2f * blue;
  g[i] = -0.3f * red + 1.5f * green - 0.2f * blue;
  b[i] = -0.1f * red - 0.5f * green + 1.6f * blue;
}

kernel void tone_map(global float* channel) {
  size_t i = get_global_id(0);
  channel[i] = sqrt(clamp(channel[i], 0.0f, 1.0f));
}

#define SHARP(image) \
  convert_uchar_sat(255.0f * (2.0f * AT(image, 0, 0) - \
                              0.25f * (AT(image, -1, 0) + AT(image, 1, 0) + AT(image, 0, -1) + AT(image, 0, 1))))

kernel void sharpen(global uchar4* out, global const float* r, global const float* g, global const float* b, int w,
                    int h) {
  int x = get_global_id(0), y = get_global_id(1);
  out[y * w + x] = (uchar4)(SHARP(r), SHARP(g), SHARP(b), 255);
}
