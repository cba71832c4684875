# What every task's image stands on: Python, Node.js, strace and the supervisor.
FROM debian:bookworm-slim

# A bootstrapped base has these already, so there this step needs no network.
RUN if ! (command -v python3 && command -v node && command -v strace); then \
        apt-get update \
        && apt-get install -y --no-install-recommends python3 nodejs strace ca-certificates \
        && rm -rf /var/lib/apt/lists/*; \
    fi

COPY supervisor /opt/gradeproof/supervisor
RUN python3 -m compileall -q /opt/gradeproof
