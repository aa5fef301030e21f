# CuPy brings its own CUDA libraries, so the smallest of NVIDIA's images is enough.
FROM nvidia/cuda:12.9.1-base-ubuntu24.04

RUN apt-get update \
    && apt-get install -y --no-install-recommends python3 python3-venv \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md /src/
COPY gpuransac /src/gpuransac
RUN python3 -m venv /opt/gpuransac \
    && /opt/gpuransac/bin/pip install --no-cache-dir "/src[cuda12,clouds,dask,skops]" \
    && rm -rf /src

# Caches go under HOME, which any user may write to, so that `docker run --user` works too.
RUN useradd --uid 10001 --no-create-home gpuransac \
    && install -d -m 1777 /home/gpuransac /data
ENV HOME=/home/gpuransac PATH=/opt/gpuransac/bin:$PATH
USER 10001
WORKDIR /data

ENTRYPOINT ["gpuransac"]
CMD ["--help"]
