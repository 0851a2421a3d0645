# What the program at 709ff08 stored, as kubectl printed it: a daemon was started by hand on stored.policies.yaml, and then paused in part.
apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-12-29T14:50:58Z"
    labels:
      foreign: v
      hand-rack: ra
      team: platform
      tier: gold
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:team: {}
            f:tier: {}
      manager: metadrift
      operation: Apply
      time: "2026-12-29T14:50:59Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:foreign: {}
            f:hand-rack: {}
      manager: kubectl-create
      operation: Update
      time: "2026-12-29T14:50:58Z"
    name: a
    resourceVersion: "208"
    uid: 8e32084e-14e3-4f69-b9f6-951bbc829f0f
  spec:
    taints:
    - effect: NoSchedule
      key: node.kubernetes.io/not-ready
  status:
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: ""
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: ""
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-12-29T14:50:58Z"
    labels:
      foreign: v
      hand-rack: rb
      team: platform
      tier: gold
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:team: {}
            f:tier: {}
      manager: metadrift
      operation: Apply
      time: "2026-12-29T14:50:58Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:foreign: {}
            f:hand-rack: {}
      manager: kubectl-create
      operation: Update
      time: "2026-12-29T14:50:58Z"
    name: b
    resourceVersion: "204"
    uid: 27c4ae99-9e26-476f-bc7f-6239714725d1
  spec:
    taints:
    - effect: NoSchedule
      key: node.kubernetes.io/not-ready
  status:
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: ""
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: ""
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
- apiVersion: v1
  binaryData:
    entries.json.gz: H4sIAAAAAAAA/+yQsW7XMBDGdx7jmx0pdmI79sQTMCEGUIeLfWmtOs5fdlJUVX135FIEAws7y0mnO33fT78XcDlr4gb/7QUpwqtJj8syq0UvZnSjwJl2hocalRmkGpT7LGevR6+XrxCo/JRaOgo8dkrlY3sg6U2QxkwUlQthitpaa/VI6yhnKZclajttc1DaQuB25BSe4XEy7RCgW/rC9T3xSULgMZUIj09HZAgU2rndKHSk9xUeKwSuTg9lw0zs3OBYmWG2ZhvWYLfBqMlZOVulo3zDbsdVA//uks5BYEuce0ymlXPr7dzhMt9TeIbA8XbtU6Dwd/hy5SywU6F7rt0iHq+Vw5mHUJlOxp1AOMqW6s4RfqPc+FX8TbX8r/oPuJ+iKzemGh5+2cYt07kdtX/8o/O71w8/AgAA//9wCwQM7QIAAB+LCAAAAAAAAP/sksGK3SAUhvd9jH9tQE1M1FWfoKvSRYe7MOY4I2M0GDPDMNx3L5ne0g6UQvezEQ7K/398nldQbjXSDnv3irjAyl5xrQeplR656RlaXAkWksuxE7KT5qsYrOJWme9gqPQU91gyLFYX8+f9wQk7ejGOvVuk8b5f1DRNk+Ju5mIQQutFTX0YvFQTGLaSon+BRSO3gsFt8RvVW+KTAMNjzAssvpSFwJDdSvvm/Il0G2HhwHCc9NDUS64H6sRAfTeE0XSzCWNnlJhnr6UJPLxh7+Wonn53CaPBECKlMya5mdJ+ttMJl+je+RcwlLfb82TI9Aybj5QYVpfdPdXTIh6PmXxLna/kGuHC4EsOsa60wAaXdrqyv6kePlT/AfdTdKWdXPUPv2xjS66FUs8X/+n8wlCO5st62/V/u36usTXKsHfvP4mz97O4XC/XTz8CAAD//8T+01BGAwAAH4sIAAAAAAAA/8zSz4rVMBQG8L2P8a0TSNL8X/kErsSFw12k6ckYbNNL2s4gw313qVzUgdGd4PIkcL6PX/ICanuvtCE+vKBOiGowwnutvPFWBMWw14UQoYSyXCquwkepoxHR+M9g6PRUt7o2RCyptvfblySjzdLaIU0q5DxMxjnnjEijkFpK7yfjhqKzMg4M13Wu+Rsi9kodDOlaP1G/b3ySYPha24SID+tEYGhpoe2a8lnpPiJiBMNxtodyWScKgQdSlmtnCx+zK9yqITipnTKT/FF7W4+e6VeWDAEMpdJ8rpnTSPN2ptNv5dbzrh3zzNDoGRGP5wnDklp6pH4iXhjy2krtC02Iez/oxt6CNX+BDf8PbPoJ62lQwmviUtPAdbGBj6FYHowcx+xVKKL8Adb/I9gLw3rseV3u3/dtUBmFOEGfe913aogPr19iYK9nfbldbu++BwAA//89SoWDGQMAAA==
  data:
    summary: '{"entries":6,"destructive":4,"oldest":"2026-12-29T14:50:58Z"}'
    version: "1"
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-29T14:50:58Z"
    labels:
      app.kubernetes.io/name: metadrift
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:app.kubernetes.io/name: {}
      manager: metadrift-ledger
      operation: Apply
      time: "2026-12-29T14:50:58Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:binaryData:
          .: {}
          f:entries.json.gz: {}
        f:data:
          .: {}
          f:summary: {}
          f:version: {}
      manager: metadrift-ledger
      operation: Update
      time: "2026-12-29T14:51:00Z"
    name: metadrift-ledger-00
    namespace: default
    resourceVersion: "217"
    uid: deea894c-cbc7-436b-bf87-0b101b8299b9
- apiVersion: v1
  binaryData:
    values.json.gz: H4sIAAAAAAAA/wEAAP//AAAAAAAAAAA=
  data:
    version: "1"
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-29T14:50:59Z"
    labels:
      app.kubernetes.io/name: metadrift
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:app.kubernetes.io/name: {}
      manager: metadrift-ledger
      operation: Apply
      time: "2026-12-29T14:50:59Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:binaryData:
          .: {}
          f:values.json.gz: {}
        f:data:
          .: {}
          f:version: {}
      manager: metadrift-ledger
      operation: Update
      time: "2026-12-29T14:50:59Z"
    name: metadrift-ledger-values-00
    namespace: default
    resourceVersion: "212"
    uid: 6998cf77-ff52-4bd3-9a37-36cef02ee742
- apiVersion: v1
  binaryData:
    values.json.gz: H4sIAAAAAAAA/xzKvQrDIBQG0L2P8c0KJrFB70N0KXT350olqYImQwl595JuZzgHllwiCI8aGQI5ctny9gWhuA+Tg/gDhIt7vq7haVRGsxw0T1Kn2Upv0yztffA+mNEmlSDQuNe9BX5x67kWEAZrILA6z2sHHXi7EmVzYQGhOZwCqbYnh1piB81KG6XO2y8AAP//q0xmKaQAAAA=
  data:
    version: "1"
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-29T14:50:59Z"
    labels:
      app.kubernetes.io/name: metadrift
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:app.kubernetes.io/name: {}
      manager: metadrift-ledger
      operation: Apply
      time: "2026-12-29T14:50:59Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:binaryData:
          .: {}
          f:values.json.gz: {}
        f:data:
          .: {}
          f:version: {}
      manager: metadrift-ledger
      operation: Update
      time: "2026-12-29T14:50:59Z"
    name: metadrift-ledger-values-03
    namespace: default
    resourceVersion: "214"
    uid: cf27aa6e-465e-4b8f-8ca2-85e8618538f6
- apiVersion: v1
  binaryData:
    values.json.gz: H4sIAAAAAAAA/xzKvQ7CIBQG0N3H+GZIWkSQ+xAuJu783EbSCgm0g2n67qZuZzg75lwSCI+aGAI5cVnz+gWh+A9TgPgDhJNbPq+yUXt2TjpWRmprJhminaRRV2dHbdUtjRBo3OvWIr+49VwLCKNzEFh84KWDdrx9SbL5OIPQAg6BqbYnx1pSB5lB34fhuPwCAAD//7hsUh2kAAAA
  data:
    version: "1"
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-29T14:50:59Z"
    labels:
      app.kubernetes.io/name: metadrift
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:app.kubernetes.io/name: {}
      manager: metadrift-ledger
      operation: Apply
      time: "2026-12-29T14:50:59Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:binaryData:
          .: {}
          f:values.json.gz: {}
        f:data:
          .: {}
          f:version: {}
      manager: metadrift-ledger
      operation: Update
      time: "2026-12-29T14:50:59Z"
    name: metadrift-ledger-values-14
    namespace: default
    resourceVersion: "216"
    uid: b82f7d26-5a59-4f7c-900a-e04aa98b93b9
- apiVersion: v1
  binaryData:
    policies.yaml.gz: H4sIAAAAAAAA/6zSzU7rMBAF4L2fYpTllXIpG0B+hyIEEhvUxTQ+SS38E42nkfL2yKYgECyo1F1yjmf8Lcyzf4YUn5OlCGUnftT/DsvVcm1efXKWtjVm5Seo+jQVE0+BNUSJIyyVj6rMGGo8egS35cQT5MtiQzTLMcGSyhGGKMC1E99+H6FI2kjd3e3NZrM5dKbve3MG9iEHP6y/UPdrf+DkPqXKMkHrF1FdUSy93GeHXbOiQBa8t4H3CLXu6oL+X7drsXcVq6ttF1zMqeD4J+SJ1bo6ZGkOrGOWaIgEMf/wB0w8rHU2ZgdLSGOW4YJ0Dzmf7us7mHJw5i0AAP//kIKOtJQCAAA=
  data:
    kinds: '["Node"]'
    lastSweep: '{"time":"2026-12-29T14:50:59Z","revision":"main@sha1:6c1663ad29cc3d5777750ab0141188d573f4c257","summary":{"objects":2,"matched":2,"drifted":2,"written":2},"remaining":0,"errors":[],"next":"2026-12-29T15:00:59Z"}'
    observed: '{"source":{"newest":"main@sha1:6c1663ad29cc3d5777750ab0141188d573f4c257","behind":0,"waits":"","error":""},"refused":null,"contested":null,"findings":null,"failing":0}'
    pauses: '{"all":false,"objects":[{"group":"","kind":"Node","namespace":"","name":"b"}],"policies":["tier"],"notes":[{"policy":"tier","reason":"an
      audit"}]}'
    revision: '{"id":"main@sha1:6c1663ad29cc3d5777750ab0141188d573f4c257","source":"file:///tmp/policies.git","counted":true}'
    version: "1"
  kind: ConfigMap
  metadata:
    creationTimestamp: "2026-12-29T14:50:58Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:binaryData:
          .: {}
          f:policies.yaml.gz: {}
        f:data:
          .: {}
          f:kinds: {}
          f:lastSweep: {}
          f:observed: {}
          f:pauses: {}
          f:revision: {}
          f:version: {}
      manager: metadrift-state
      operation: Update
      time: "2026-12-29T14:51:08Z"
    name: metadrift-state
    namespace: default
    resourceVersion: "222"
    uid: dcd3eeff-7ee0-447f-b068-12856b901469
kind: List
metadata:
  resourceVersion: ""
