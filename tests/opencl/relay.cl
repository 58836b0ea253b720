kernel void relay(read_only pipe uint from, write_only pipe uint to) {
  const reserve_id_t run = work_group_reserve_write_pipe(to, get_local_size(0));
  uint packet = 0;
  if (is_valid_reserve_id(run)) {
    read_pipe(from, &packet);
    packet += get_pipe_max_packets(from);
    write_pipe(to, run, get_local_id(0), &packet);
    work_group_commit_write_pipe(to, run);
  }
}
