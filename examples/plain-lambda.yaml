# Watches one plain Lambda: no job tables, tenants or workflow engine.
name: shop
mode: auto # try one recovery, verify it, and tell the operator only if that fails

operator:
  email: oncall@example.com

components:
  resize:
    lambda:
      function: shop-resize
      timeout: 1m # the function's own timeout
    # A restart sends the saved input again, so wrap the handler in the worker kit.
    actions: [RESTART_LAMBDA]
