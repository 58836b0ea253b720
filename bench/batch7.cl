// Audio, genomics, geometry, statistics, graphs and codecs.

kernel void biquad_channels(global float* out, global const float* in, int samples) {
  const int channel = get_global_id(0), channels = get_global_size(0);
  float z1 = 0, z2 = 0;
  for (int t = 0; t < samples; ++t) {
    const float x = in[t * channels + channel];
    const float y = 0.2f * x + z1;
    z1 = 0.4f * x + 0.37f * y + z2;
    z2 = 0.2f * x - 0.19f * y;
    out[t * channels + channel] = y;
  }
}

kernel void encode_base64(global uchar* text, global const uchar* bytes, int triples) {
  const int i = get_global_id(0);
  if (i >= triples) return;
  const uint word = bytes[3 * i] << 16 | bytes[3 * i + 1] << 8 | bytes[3 * i + 2];
  for (int k = 0; k < 4; ++k) {
    const uint digit = word >> (18 - 6 * k) & 63;
    text[4 * i + k] = digit < 26 ? 'A' + digit : digit < 52 ? 'a' + digit - 26 : digit < 62 ? '0' + digit - 52
                                                              : digit == 62 ? '+' : '/';
  }
}

kernel void count_kmers(global uint* counts, global const uchar* bases, int length, int k) {
  const int start = get_global_id(0);
  if (start + k > length) return;
  uint code = 0;
  for (int j = 0; j < k; ++j) code = code << 2 | bases[start + j];
  atomic_inc(&counts[code]);
}

kernel void inside_polygon(global int* inside, global const float2* points, global const float2* corners, int count) {
  const float2 p = points[get_global_id(0)];
  bool odd = false;
  for (int i = 0, j = count - 1; i < count; j = i++) {
    const float2 a = corners[i], b = corners[j];
    if ((a.y > p.y) != (b.y > p.y) && p.x < (b.x - a.x) * (p.y - a.y) / (b.y - a.y) + a.x) odd = !odd;
  }
  inside[get_global_id(0)] = odd;
}

kernel void column_moments(global double* variance, global const float* table, int rows, int columns) {
  const int column = get_global_id(0);
  double mean = 0, squares = 0;
  for (int row = 0; row < rows; ++row) {
    const double x = table[row * columns + column], step = x - mean;
    mean += step / (row + 1);
    squares += step * (x - mean);
  }
  variance[column] = squares / (rows - 1);
}

kernel void page_rank(global float* next, global const float* rank, global const uint* sources, int degree) {
  const int page = get_global_id(0);
  float sum = 0;
  for (int edge = 0; edge < degree; ++edge) sum += rank[sources[page * degree + edge]];
  next[page] = 0.15f + 0.85f * sum / degree;
}

kernel void morton_codes(global ulong* codes, global const float* points) {
  const size_t i = get_global_id(0);
  const uint3 cell = convert_uint3(vload3(i, points) * 2097151.0f);
  ulong code = 0;
  for (int bit = 0; bit < 21; ++bit) {
    code |= (ulong)((cell.x >> bit & 1) | (cell.y >> bit & 1) << 1 | (cell.z >> bit & 1) << 2) << (3 * bit);
  }
  codes[i] = code >> 30;
}

kernel void group_arg_max(global int* winners, global const float* scores, int each) {
  local float best[128];
  local int place[128];
  const int l = get_local_id(0);
  global const float* row = scores + get_group_id(0) * each;
  float most = -1;
  int where = 0;
  for (int j = l; j < each; j += 128) {
    if (row[j] > most) {
      most = row[j];
      where = j;
    }
  }
  best[l] = most;
  place[l] = where;
  for (int step = 64; step > 0; step >>= 1) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (l < step && best[l + step] > best[l]) {
      best[l] = best[l + step];
      place[l] = place[l + step];
    }
  }
  if (l == 0) winners[get_group_id(0)] = place[0];
}

kernel void resize_bilinear(global uchar4* out, global const uchar4* in, int width, int height) {
  const int x = get_global_id(0), y = get_global_id(1);
  const float u = x * (width - 1.0f) / get_global_size(0), v = y * (height - 1.0f) / get_global_size(1);
  const int left = u, top = v;
  global const uchar4* at = in + top * width + left;
  const float4 upper = mix(convert_float4(at[0]), convert_float4(at[1]), u - left);
  const float4 lower = mix(convert_float4(at[width]), convert_float4(at[width + 1]), u - left);
  out[y * get_global_size(0) + x] = convert_uchar4_sat_rte(mix(upper, lower, v - top));
}

kernel void collatz_lengths(global uint* lengths) {
  uint steps = 0;
  for (ulong n = get_global_id(0) + 1; n != 1; ++steps) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
  lengths[get_global_id(0)] = steps;
}
