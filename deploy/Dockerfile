# From the repository's root: docker build --file deploy/Dockerfile --tag toolbooth .

FROM node:22-bookworm-slim AS node

FROM python:3.11-slim-bookworm AS base

FROM base AS build
ARG EXTRAS=""
COPY . /source
RUN /source/deploy/install /opt/toolbooth

FROM base
# npx and uvx need git for a server that comes from a repository.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git tini \
    && rm -rf /var/lib/apt/lists/*
COPY --from=node /usr/local/bin/node /usr/local/bin/node
COPY --from=node /usr/local/lib/node_modules/npm /usr/local/lib/node_modules/npm
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
    && ln -s ../lib/node_modules/npm/bin/npx-cli.js /usr/local/bin/npx \
    && npx --version \
    && groupadd --gid 10001 toolbooth \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/toolbooth --create-home toolbooth
COPY --from=build /opt/toolbooth /opt/toolbooth

# Without a sandbox, servers inherit HOME, so npx and uvx keep their caches under it.
ENV PATH=/opt/toolbooth/bin:$PATH \
    HOME=/var/lib/toolbooth \
    HF_HOME=/opt/toolbooth/models \
    TOOLBOOTH_CONFIG=/etc/toolbooth/toolbooth.json \
    TOOLBOOTH_DATA_DIR=/var/lib/toolbooth/data

# A number, because Kubernetes cannot tell from a name that it is not root.
USER 10001:10001
WORKDIR /var/lib/toolbooth
VOLUME /var/lib/toolbooth
EXPOSE 8765

# http.client, unlike urllib, ignores HTTP_PROXY.
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python3", "-I", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8765, timeout=4); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]

# tini reaps what servers leave behind. It signals only the gateway, so servers live through the drain.
ENTRYPOINT ["tini", "--", "toolbooth"]
CMD ["serve", "--host", "0.0.0.0"]
