// Kernels of other kinds, sixth batch. Sizes are in batches.cpp.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void dct_blocks(global float* out, global const uchar* in, constant float* basis, int width) {
  local float block[8][8], rows[8][8];
  int x = get_local_id(0), y = get_local_id(1), at = get_global_id(1) * width + get_global_id(0);
  block[y][x] = in[at];
  barrier(CLK_LOCAL_MEM_FENCE);
  float sum = 0.0f;
  for (int k = 0; k < 8; k++) sum += block[y][k] * basis[x * 8 + k];
  rows[y][x] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  sum = 0.0f;
  for (int k = 0; k < 8; k++) sum += rows[k][x] * basis[y * 8 + k];
  out[at] = sum;
}

kernel void find_text(global uchar* matched, global const uchar* text, constant uchar* pattern, int length, int count) {
  int i = get_global_id(0), k = 0;
  while (k < length && i + k < count && text[i + k] == pattern[k]) k++;
  matched[i] = k;
}

kernel void back_project(global float* image, global const float* sinogram, int n, int angles) {
  float x = get_global_id(0) - 0.5f * n, y = get_global_id(1) - 0.5f * n, sum = 0.0f;
  for (int a = 0; a < angles; a++) {
    float t = x * cospi((float)a / angles) + y * sinpi((float)a / angles) + 0.5f * n;
    int bin = (int)floor(t);
    if (bin >= 0 && bin < n - 1) sum += mix(sinogram[a * n + bin], sinogram[a * n + bin + 1], t - bin);
  }
  image[get_global_id(1) * n + get_global_id(0)] = sum;
}

typedef struct { float position[3], weight[4]; uchar bone[4]; } Vertex;

kernel void skin_vertices(global float4* out, global const Vertex* vertices, global const float4* bones, int bone_count) {
  Vertex v = vertices[get_global_id(0)];
  float4 sum = 0.0f;
  for (int k = 0; k < 4; k++) {
    global const float4* m = bones + 4 * (v.bone[k] % bone_count);
    sum += v.weight[k] * (m[0] * v.position[0] + m[1] * v.position[1] + m[2] * v.position[2] + m[3]);
  }
  out[get_global_id(0)] = sum;
}

kernel void power_mod(global uint* out, global const uint* bases, global const uint* exponents, uint modulus) {
  ulong base = bases[get_global_id(0)], result = 1;
  for (uint e = exponents[get_global_id(0)]; e != 0; e >>= 1) {
    if (e & 1) result = result * base % modulus;
    base = base * base % modulus;
  }
  out[get_global_id(0)] = result;
}

kernel void quantised_layer(global uchar* out, global const uchar4* in, global const char4* weights, int depth) {
  int unit = get_global_id(0), sample = get_global_id(1), sum = 0;
  for (int k = 0; k < depth; k++) {
    int4 products = convert_int4(in[sample * depth + k]) * convert_int4(weights[unit * depth + k]);
    sum += products.x + products.y + products.z + products.w;
  }
  out[sample * get_global_size(0) + unit] = convert_uchar_sat((sum >> 11) + 128);
}

kernel void decision_forest(global float* score, global const float* features, global const int* tested, global const float* limit, int trees) {
  global const float* own = features + get_global_id(0) * 20;
  float sum = 0.0f;
  for (int t = 0; t < trees; t++) {
    int node = 1;
    while (node < 256) node = 2 * node + (own[tested[t * 512 + node]] > limit[t * 512 + node]);
    sum += limit[t * 512 + node];
  }
  score[get_global_id(0)] = sum;
}

kernel void cholesky_6x6(global double* out, global const double* in) {
  global const double* a = in + get_global_id(0) * 36;
  double l[6][6] = {{0}};
  for (int i = 0; i < 6; i++)
    for (int j = 0; j <= i; j++) {
      double sum = a[i * 6 + j] + (i == j ? 6.0 : 0.0);
      for (int k = 0; k < j; k++) sum -= l[i][k] * l[j][k];
      l[i][j] = i == j ? sqrt(sum) : sum / l[j][j];
    }
  for (int i = 0; i < 36; i++) out[get_global_id(0) * 36 + i] = l[i / 6][i % 6];
}
