# CuPy brings its own CUDA libraries, and NVIDIA's container runtime mounts the driver.
FROM python:3.15-slim

COPY pyproject.toml README.md /src/
COPY gpuransac /src/gpuransac
RUN pip install --no-cache-dir "/src[cuda12,clouds,dask,skops]" && rm -rf /src

# Caches go under HOME, which any user may write to, so that `docker run --user` works too.
RUN useradd --uid 10001 --no-create-home gpuransac \
    && install -d -m 1777 /home/gpuransac /data
ENV HOME=/home/gpuransac NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001
WORKDIR /data

ENTRYPOINT ["gpuransac"]
CMD ["--help"]
