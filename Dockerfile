# Any image with Python 3.11 or later and its venv module will do.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/onceward
COPY . /source
RUN /opt/onceward/bin/pip install --no-cache-dir '/source[all]'

FROM ${BASE}
COPY --from=build /opt/onceward /opt/onceward
RUN install -d -o 10001 -g 10001 -m 700 /gateway
ENV PATH=/opt/onceward/bin:/usr/local/bin:/usr/bin:/bin \
    ONCEWARD_LISTEN=0.0.0.0:8470
USER 10001:10001
# gateway.toml, its secret files and the data folder. Nothing else is written but /tmp.
WORKDIR /gateway
VOLUME /gateway
EXPOSE 8470 8471
HEALTHCHECK --interval=60s --timeout=20s --start-period=30s CMD ["onceward", "status"]
ENTRYPOINT ["onceward"]
CMD ["run"]
