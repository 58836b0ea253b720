// Kernels of other kinds, third batch. Sizes are in batches.cpp.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void yuv_to_rgba(global uchar4* out, global const uchar* planes, int width, int height) {
  int x = get_global_id(0), y = get_global_id(1);
  global const uchar* chroma = planes + width * height + y / 2 * width + (x & ~1);
  float luma = 1.164f * (planes[y * width + x] - 16), u = chroma[0] - 128, v = chroma[1] - 128;
  out[y * width + x] = convert_uchar4_sat((float4)(luma + 1.596f * v, luma - 0.392f * u - 0.813f * v, luma + 2.017f * u, 255.0f));
}

kernel void bilateral(global float* out, global const float* in, int width, int height, int radius) {
  int x = get_global_id(0), y = get_global_id(1);
  float centre = in[y * width + x], sum = 0.0f, total = 0.0f;
  for (int j = -radius; j <= radius; j++)
    for (int i = -radius; i <= radius; i++) {
      if (x + i < 0 || x + i >= width || y + j < 0 || y + j >= height) continue;
      float value = in[(y + j) * width + x + i];
      float weight = exp(-(i * i + j * j) / 8.0f - (value - centre) * (value - centre) * 20.0f);
      sum += weight * value;
      total += weight;
    }
  out[y * width + x] = sum / total;
}

kernel void crc32_records(global uint* crc, global const uchar* records, global const uint* table, uint length) {
  uint i = get_global_id(0), c = ~0u;
  for (uint k = 0; k < length; k++) c = table[(c ^ records[i * length + k]) & 255] ^ (c >> 8);
  crc[i] = ~c;
}

kernel void splitmix(global uint* out, int rounds) {
  ulong state = get_global_id(0), mixed = 0;
  for (int r = 0; r < rounds; r++) {
    ulong z = state += 0x9e3779b97f4a7c15ul;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ul;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebul;
    mixed ^= z ^ (z >> 31);
  }
  out[get_global_id(0)] = mixed >> 32;
}

kernel void insertion_sort(global float* out, global const float* in, int length) {
  size_t first = get_global_id(0) * length;
  float sorted[32];
  for (int i = 0; i < length; i++) {
    float value = in[first + i];
    int j = i;
    for (; j > 0 && sorted[j - 1] > value; j--) sorted[j] = sorted[j - 1];
    sorted[j] = value;
  }
  for (int i = 0; i < length; i++) out[first + i] = sorted[i];
}

kernel void wave_3d(global float* next, global const float* now, global const float* before, constant float* weight, int n) {
  int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2), i = (z * n + y) * n + x;
  if (x < 4 || y < 4 || z < 4 || x >= n - 4 || y >= n - 4 || z >= n - 4) return;
  float curvature = weight[0] * now[i];
  for (int r = 1; r <= 4; r++)
    curvature += weight[r] * (now[i - r] + now[i + r] + now[i - r * n] + now[i + r * n] + now[i - r * n * n] + now[i + r * n * n]);
  next[i] = 2.0f * now[i] - before[i] + curvature;
}

typedef struct { float3 centre; float radius; } Sphere;

kernel void cast_rays(global float* shade, global const Sphere* spheres, int count, int width) {
  int x = get_global_id(0), y = get_global_id(1), hit = -1;
  float3 eye = (float3)(0.5f, 0.5f, -2.0f), ray = normalize((float3)((float)x / width, (float)y / width, 0.0f) - eye);
  float nearest = 1e9f;
  for (int s = 0; s < count; s++) {
    float3 to = spheres[s].centre - eye;
    float along = dot(to, ray), radius = 0.1f * spheres[s].radius, gap = radius * radius - dot(to, to) + along * along;
    if (gap > 0.0f && along - sqrt(gap) < nearest) { nearest = along - sqrt(gap); hit = s; }
  }
  shade[y * width + x] = hit < 0 ? 1.0f : 1.0f + fabs(dot(normalize(eye + nearest * ray - spheres[hit].centre), ray));
}

kernel void kepler(global double* anomaly, global const double* mean, global const double* eccentricity) {
  size_t i = get_global_id(0);
  double m = 3.0 * mean[i], e = 0.9 * eccentricity[i], x = m + e, step;
  do {
    step = (x - e * sin(x) - m) / (1.0 - e * cos(x));
    x -= step;
  } while (fabs(step) > 1e-10);
  anomaly[i] = x;
}

kernel void conv_layer(global float* out, global const float* in, global const float* weights, int channels, int size) {
  int x = get_global_id(0), y = get_global_id(1), filter = get_global_id(2);
  float sum = 0.0f;
  for (int c = 0; c < channels; c++)
    for (int j = 0; j < 3; j++)
      for (int i = 0; i < 3; i++)
        sum += weights[((filter * channels + c) * 3 + j) * 3 + i] * in[(c * (size + 2) + y + j) * (size + 2) + x + i];
  out[(filter * size + y) * size + x] = fmax(sum - 70.0f, 0.0f);
}

kernel void shortest_paths(global int* next, global const int* distance, int n, int via) {
  int to = get_global_id(0), from = get_global_id(1);
  if (to < n && from < n) next[from * n + to] = min(distance[from * n + to], distance[from * n + via] + distance[via * n + to]);
}
