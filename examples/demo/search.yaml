apiVersion: v1
kind: Service
metadata:
  name: search
spec:
  selector: {app: web}
  ports:
    - port: 9200
