# From the top of the clone:  docker build --file deploy/Dockerfile --tag svr-online .
FROM python:3.14-slim AS build
COPY . /source
RUN python -m venv /opt/svr-online && /opt/svr-online/bin/pip install --no-cache-dir --only-binary :all: /source

FROM python:3.14-slim
COPY --from=build /opt/svr-online /opt/svr-online
ENV PATH=/opt/svr-online/bin:$PATH
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/svr-online svr-online
USER 10001:10001
# Mount config.yaml here. The state goes beside it, and so into the volume.
WORKDIR /var/lib/svr-online
VOLUME /var/lib/svr-online
EXPOSE 9754
HEALTHCHECK --start-period=1m \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9754/healthz')"]
ENTRYPOINT ["svr-online"]
CMD ["run", "--config", "config.yaml"]
