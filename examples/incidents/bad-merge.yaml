apiVersion: v1
kind: ServiceAccount
metadata:
  name: deployer
  namespace: default
  labels: {cost-center: "4711", billing-code: web}
  annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/deployer"}
