FROM python:3.11-slim

# LightGBM needs OpenMP.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /src
COPY constraints.txt ./
RUN pip install --no-cache-dir --index-url https://download.pytorch.org/whl/cpu \
    --no-deps --constraint constraints.txt torch
COPY pyproject.toml README.md ./
COPY app app
COPY client client
COPY core core
COPY migrations migrations
COPY worker worker
RUN pip install --no-cache-dir --constraint constraints.txt . \
    && useradd --create-home --uid 10001 fairsp \
    && install --directory --owner fairsp --mode 700 /data

USER fairsp
WORKDIR /home/fairsp
ENV FAIRSP_HOME=/data
EXPOSE 8000
CMD ["fairsp", "serve", "--host", "0.0.0.0"]
