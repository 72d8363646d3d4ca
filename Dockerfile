# The full image has a compiler, for any dependency with no wheel for this platform.
FROM python:3.11 AS build
RUN python -m venv /opt/lowtide
WORKDIR /source
COPY . .
# The default torch build runs on a CPU too, so one image serves both kinds of worker.
RUN --mount=type=cache,target=/root/.cache/pip \
    /opt/lowtide/bin/pip install --constraint constraints.txt .
# Fetch the encoder now, so that a running container needs no connection to Hugging Face.
RUN echo "Hello." | HF_HOME=/opt/huggingface LOWTIDE_HOME=/tmp/home /opt/lowtide/bin/lowtide classify \
    && chmod -R a+rX /opt/huggingface

FROM python:3.11-slim
RUN groupadd --gid 10001 lowtide \
    && useradd --uid 10001 --gid lowtide --home-dir /var/lib/lowtide --no-create-home lowtide \
    && install -d -o lowtide -g lowtide -m 700 /var/lib/lowtide
COPY --from=build /opt /opt
ENV PATH=/opt/lowtide/bin:$PATH \
    HF_HOME=/opt/huggingface \
    LOWTIDE_HOME=/var/lib/lowtide
USER 10001:10001
WORKDIR /var/lib/lowtide
VOLUME /var/lib/lowtide
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9464, timeout=5); c.request('GET', '/livez'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["lowtide"]
CMD ["run"]
