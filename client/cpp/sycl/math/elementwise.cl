kernel void axpy(global const T* x, long x_step, global T* y, long y_step, SCALAR(alpha)) {
  const long i = get_global_id(0);
  AT(y, i) += times(VALUE_OF(alpha), AT(x, i));
}

// Dimension 2 covers the planes of all the transforms.
kernel void scale_transforms(global T* data, long step, long row_step, long plane_step, long planes, long distance,
                             SCALAR(factor)) {
  const ulong plane = get_global_id(2);
  global T* row = data + plane / planes * distance + plane % planes * plane_step + get_global_id(1) * row_step;
  row[get_global_id(0) * (DENSE ? 1 : step)] *= VALUE_OF(factor);
}
