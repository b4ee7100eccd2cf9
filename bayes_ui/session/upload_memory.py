"""All sessions' uploads share one memory limit, which BAYES_LAB_UPLOAD_MEMORY_MB sets."""

import os

MAX_BYTES = int(float(os.environ.get("BAYES_LAB_UPLOAD_MEMORY_MB", 2000)) * 10**6)
# This content type marks the empty file that UploadLimitMiddleware substitutes for a rejected upload.
REJECTED_CONTENT_TYPE = "application/x-bayes-lab-refused"
MEMORY_FULL_MESSAGE = (
    f"This file does not fit in the {MAX_BYTES // 10**6:,} MB that the server has for all visitors' uploads "
    "together. Your work is unchanged. Use fewer rows or columns, or wait until others have left. Whoever "
    "runs the server can raise BAYES_LAB_UPLOAD_MEMORY_MB."
)
