kernel void k(global uint* x) { x[get_global_id(0)] = mul24((uint)get_global_id(0), (uint)get_global_id(0)); }
