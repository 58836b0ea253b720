// Stages of the multi-kernel workloads. pipelines.cpp says how they are chained.

kernel void scale_shift(global float* out, global const float* in, float scale, float shift) {
  size_t i = get_global_id(0);
  out[i] = scale * in[i] + shift;
}

kernel void blur_rows(global float* out, global const float* in, int n) {
  int x = get_global_id(0), y = get_global_id(1);
  out[y * n + x] = 0.25f * in[y * n + max(x - 1, 0)] + 0.5f * in[y * n + x] + 0.25f * in[y * n + min(x + 1, n - 1)];
}

kernel void blur_columns(global float* out, global const float* in, int n) {
  int x = get_global_id(0), y = get_global_id(1);
  out[y * n + x] = 0.25f * in[max(y - 1, 0) * n + x] + 0.5f * in[y * n + x] + 0.25f * in[min(y + 1, n - 1) * n + x];
}

kernel void gradient(global float* out, global const float* in, int n) {
  int x = get_global_id(0), y = get_global_id(1);
  float gx = 0.0f, gy = 0.0f;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1) {
    gx = in[y * n + x + 1] - in[y * n + x - 1];
    gy = in[(y + 1) * n + x] - in[(y - 1) * n + x];
  }
  out[y * n + x] = sqrt(gx * gx + gy * gy);
}

kernel void threshold(global float* out, global const float* in, float level) {
  size_t i = get_global_id(0);
  out[i] = in[i] > level ? in[i] : 0.0f;
}

kernel void jacobi(global float* out, global const float* in, int n) {
  int x = get_global_id(0), y = get_global_id(1), i = y * n + x;
  if (x == 0 || y == 0 || x == n - 1 || y == n - 1) out[i] = in[i];
  else out[i] = 0.25f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

kernel void increment(global int* counter) { counter[get_global_id(0)] += 1; }

kernel void scale_shift_in_place(global float* data, float scale, float shift) {
  size_t i = get_global_id(0);
  data[i] = scale * data[i] + shift;
}
