# The base image must provide python3 (3.15 or later) and its venv module.
ARG BASE=python:3.15-slim
FROM ${BASE}

COPY requirements.txt /app/
RUN python3 -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --requirement /app/requirements.txt \
    && /opt/venv/bin/pip uninstall --yes pip setuptools

WORKDIR /app
COPY .streamlit .streamlit
COPY app.py THIRD_PARTY_NOTICES.md ./
COPY pages pages
COPY bayes_core bayes_core
COPY bayes_ui bayes_ui
# The base image may lack the standard library's bytecode, and the runtime user cannot write it.
RUN /opt/venv/bin/python -m compileall -q /app \
    && /opt/venv/bin/python -c "import compileall, os; compileall.compile_dir(os.path.dirname(os.__file__), quiet=2)"

ENV PATH=/opt/venv/bin:/usr/local/bin:/usr/bin:/bin \
    HOME=/tmp \
    PORT=8501 \
    PYTHONDONTWRITEBYTECODE=1 \
    PYTHONUNBUFFERED=1 \
    STREAMLIT_SERVER_ADDRESS=0.0.0.0 \
    STREAMLIT_SERVER_HEADLESS=true
USER 10001:10001
EXPOSE 8501
HEALTHCHECK --interval=30s --timeout=5s --start-period=20s CMD ["python", "-m", "bayes_ui.server.health"]
# exec replaces the shell, so that the server receives SIGTERM.
ENTRYPOINT ["sh", "-c", "exec python -m bayes_ui.server.launcher --server.port \"$PORT\" \"$@\"", "--"]
