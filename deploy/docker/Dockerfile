# From the root of the checkout:  docker build -f deploy/docker/Dockerfile -t tandem .
# To skip the compiling, run `cmake --install build --strip --prefix DIR` and add --build-context installation=DIR.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
COPY . /source
RUN /source/dev build installed_programs && cmake --install /source/build --strip --prefix /installation

FROM scratch AS installation
COPY --from=build /installation /

FROM ${BASE}
# Debian's HIP runtime. For a card that needs a newer one, leave this empty and take a BASE that has ROCm.
ARG GPU_PACKAGES=libamdhip64-5
COPY deploy/docker/runtime-packages.txt /tmp/
RUN apt-get update \
 && grep -v '^#' /tmp/runtime-packages.txt | xargs apt-get install -y --no-install-recommends ${GPU_PACKAGES} \
 && rm -rf /var/lib/apt/lists/* /tmp/runtime-packages.txt \
 && install -d -m 1771 /var/lib/tandem
COPY --from=installation /bin/tandem /bin/tandemd /usr/local/bin/
COPY --from=installation /libexec /usr/local/libexec
COPY --from=installation /share/tandem/tandemd.toml /etc/tandem/

VOLUME /var/lib/tandem
EXPOSE 7070 9464
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s CMD ["tandem", "node", "status", "--check"]
ENTRYPOINT ["tandemd", "--listen", "unix:/run/tandem/tandemd.sock"]
CMD ["--listen", "0.0.0.0:7070"]
