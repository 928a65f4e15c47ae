apiVersion: v2
name: tenon
description: A Kubernetes node autoscaler for EC2
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [autoscaler, aws, ec2]
