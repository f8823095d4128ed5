# Any Debian-like image with Python 3.11 or later and its venv module will do.
ARG BASE_IMAGE=python:3.12-slim-bookworm

FROM ${BASE_IMAGE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY app app
COPY migrations migrations
RUN python3 -m venv /opt/lbph && /opt/lbph/bin/pip install --no-cache-dir --constraint constraints.txt '.[neural]'

FROM ${BASE_IMAGE}
COPY --from=build /opt/lbph /opt/lbph
RUN useradd --uid 10001 --no-create-home lbph && install -d -o lbph /data /var/cache/lbph
ENV PATH=/opt/lbph/bin:$PATH NUMBA_CACHE_DIR=/var/cache/lbph
USER 10001
WORKDIR /data
# One start now leaves the kernels compiled for this kind of processor.
RUN python -c "from app.main import app; app.state.runtime.start(); app.state.runtime.stop()" && rm lbph.db*
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000, timeout=4); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
CMD ["lbph", "serve", "--host", "0.0.0.0"]
