# The image of the Together deployment in jig.toml.
FROM nvidia/cuda:13.0.1-devel-ubuntu24.04
RUN apt-get update && apt-get install -y --no-install-recommends python3-dev python3-venv tini
RUN python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH TERMINATION_GRACE_PERIOD_SECONDS=1800
RUN pip install --no-cache-dir numpy torch==2.11.0 ninja
# PyPI's `sprocket` is another project, so this one package comes from Together's index alone.
RUN pip download --no-deps --index-url https://pypi.together.ai/ -d /wheels 'sprocket>=0.1.4'
COPY cordon-*.whl /wheels/
RUN pip install --no-cache-dir /wheels/*
WORKDIR /app
COPY together_worker.py .
ENTRYPOINT ["tini", "--"]
CMD ["python", "together_worker.py", "--queue"]
