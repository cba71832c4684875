FROM debian:bookworm-slim
WORKDIR /app
COPY words.txt .
