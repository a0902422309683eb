# Any Debian image with Python 3.11 or later and its venv module will do.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/onceward
COPY source /source
RUN /opt/onceward/bin/pip install --no-cache-dir '/source[bookings,esphome,mcp,notify,yaml]'

FROM ${BASE}
COPY --from=build /opt/onceward /opt/onceward
COPY start unprivileged /usr/local/bin/
# A folder that was copied over a network share has lost its files' modes.
RUN chmod 755 /usr/local/bin/start /usr/local/bin/unprivileged
ENV PATH=/opt/onceward/bin:/usr/local/bin:/usr/bin:/bin
# There is no HEALTHCHECK, since the Supervisor would restart the app on its word.
CMD ["start"]
