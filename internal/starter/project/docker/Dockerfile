# Put the image that your code needs here, such as pytorch/pytorch.
FROM python:3-slim
ENV PYTHONUNBUFFERED=1
