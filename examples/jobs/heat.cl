// A square plate, and heat that spreads through it. Its rim is held at the temperature it starts with.

kernel void light(global float* plate, int size) {
  const int x = get_global_id(0), y = get_global_id(1);
  plate[y * size + x] = y == 0 ? 100.0f : 0.0f;
}

kernel void diffuse(global const float* now, global float* next, int size, float rate) {
  const int x = get_global_id(0), y = get_global_id(1), at = y * size + x;
  const bool on_rim = x == 0 || y == 0 || x == size - 1 || y == size - 1;
  next[at] = on_rim ? now[at] : now[at] + rate * (now[at - 1] + now[at + 1] + now[at - size] + now[at + size] - 4 * now[at]);
}

kernel void report(global const float* plate, int size) {
  printf("an eighth of the way down: %.2f degrees\n", plate[size / 8 * size + size / 2]);
}
