{{- range $name, $service := .Values.services }}
{{- if or (eq $name "gateway") $service.callers }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "askless.metadata" (list $ $name) | nindent 2 }}
spec:
  selector:
    {{- include "askless.selector" (list $ $name) | nindent 4 }}
  {{- if eq $name "gateway" }}
  ports:
    - {name: http, port: 8000, targetPort: http}
  {{- else }}
  # Headless, so that gRPC sees every replica and spreads its calls.
  clusterIP: None
  ports:
    - {name: grpc, port: 50051}
    - {name: metrics, port: 9100}
  {{- end }}
{{- end }}
{{- end }}
