// Refuses connections to hosts that are not in NO_PROXY. Node's fetch ignores the proxy that would.
const { Socket } = require("node:net");
const allowed = (process.env.NO_PROXY ?? "").split(",");
const connect = Socket.prototype.connect;

Socket.prototype.connect = function (...args) {
  const [first, second] = Array.isArray(args[0]) ? args[0] : args;
  const { host, path } = typeof first === "object" ? first : { host: second };
  if (path || typeof host !== "string" || /^127\.[\d.]+$/.test(host) || allowed.includes(host.toLowerCase())) {
    return connect.apply(this, args);
  }
  const advice = `otel-agent-report replay refused a connection to ${host}; to allow it: --allow-host ${host}`;
  this.connecting = true;
  setImmediate(() => this.destroy(Object.assign(new Error(advice), { code: "ECONNREFUSED" })));
  return this;
};
