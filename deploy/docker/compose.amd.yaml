# Gives the daemon the machine's AMD GPUs. It is a file of its own because Docker refuses a device that is absent.
services:
  tandemd:
    devices: [/dev/kfd, /dev/dri]
