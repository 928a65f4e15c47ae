apiVersion: tenon.sh/v1alpha1
kind: Scenario
metadata: {name: morning-peak}
spec:
  duration: 4h
  steps:
    # The first customers arrive.
    - {at: 30m, scale: {workload: shop/storefront, replicas: 18}}
    # At the peak, EC2 has no spot left, and takes a node back.
    - {at: 1h, noCapacity: {capacityType: spot, for: 15m}}
    - {at: 1h, scale: {workload: shop/storefront, replicas: 42}}
    - {at: 1h, scale: {workload: shop/search, replicas: 5}}
    - {at: 1h, scale: {workload: shop/orders, replicas: 12}}
    - {at: 1h10m, interrupt: {nodes: 1}}
    # The morning is over.
    - {at: 3h, scale: {workload: shop/storefront, replicas: 9}}
    - {at: 3h, scale: {workload: shop/search, replicas: 2}}
    - {at: 3h, scale: {workload: shop/orders, replicas: 3}}
