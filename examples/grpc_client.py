"""Ranks answers with a model in TF Serving.

python examples/grpc_client.py localhost:8500 faq "How do I cancel?" "Open the order." "It rains."
"""

import sys

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

address, model_name, question, *answers = sys.argv[1:]

request = predict_pb2.PredictRequest()
request.model_spec.name = model_name
request.model_spec.signature_name = "serving_default"
request.inputs["question"].CopyFrom(tf.make_tensor_proto([question] * len(answers), tf.string))
request.inputs["candidate"].CopyFrom(tf.make_tensor_proto(answers, tf.string))

with grpc.insecure_channel(address) as channel:
    reply = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request, timeout=10)

probabilities = tf.make_ndarray(reply.outputs["probability"])
for probability, answer in sorted(zip(probabilities, answers, strict=True), reverse=True):
    print(f"{probability:.3f}  {answer}")
