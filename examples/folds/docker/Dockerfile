FROM python:3-slim
COPY segment.py /segment.py
ENTRYPOINT ["python3", "/segment.py"]
