kernel void cubes(global int* out) {
  const int i = get_global_id(0);
  out[i] = i * i * i;
}
