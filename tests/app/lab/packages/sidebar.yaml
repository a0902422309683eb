network:
sidebar:
