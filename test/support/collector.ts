// A mock OTLP receiver on loopback for all three protocols, with fault injection. The gRPC server is grpc-js.
import { once } from 'node:events'
import { createServer as createHttpServer } from 'node:http'
import { createServer as createHttpsServer } from 'node:https'
import { createServer } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { gunzipSync } from 'node:zlib'
import grpc from '@grpc/grpc-js'
import { registerCleanup } from './cleanup.ts'
import { decodeRequest, encodeResponse } from './otlp-messages.ts'

export const PROTOCOLS = ['http/protobuf', 'http/json', 'grpc']

const GRPC_PATHS = {
  traces: '/opentelemetry.proto.collector.trace.v1.TraceService/Export',
  metrics: '/opentelemetry.proto.collector.metrics.v1.MetricsService/Export',
  logs: '/opentelemetry.proto.collector.logs.v1.LogsService/Export',
}
const GRPC_STATUS = { 400: 3, 401: 16, 403: 7, 404: 12, 413: 8, 429: 8, 503: 14 }

/**
 * `setBehavior(behavior)` accepts one of:
 * - 'accept', the default
 * - 'hang': read each request and never respond; 'mute': accept connections and send nothing, not even a handshake
 * - 'refuse': stop listening
 * - an HTTP status such as 401 or 503, mapped to the equivalent status code for gRPC
 * - `{ status, retryAfter, rejected, delayMs }`, where `rejected` produces a partial success, and `delayMs`
 *   delays only the response
 * - a function that receives each request, except for empty metrics requests, and returns a status, such an object, or 'hang'
 *
 * `tls` is `{ cert, key, ca }`; with `ca`, a client certificate is required.
 */
export async function startCollector({ tls } = {}) {
  let currentBehavior = 'accept'
  const requests = []
  const sockets = new Set()

  async function handleExport(request) {
    const isJson = request.protocol === 'http/json'
    const record = { ...request, ...decodeRequest(request.signal, request.body, isJson), accepted: false }
    const isProbe = request.signal === 'metrics' && record.metrics.length === 0
    const selectedBehavior =
      typeof currentBehavior === 'function' ? isProbe || currentBehavior(request) : currentBehavior
    const behavior = typeof selectedBehavior === 'number' ? { status: selectedBehavior } : selectedBehavior
    const { status = 200, rejected = 0, delayMs = 0, retryAfter } = typeof behavior === 'object' ? behavior : {}
    if (!isProbe) requests.push(record)
    if (behavior === 'hang') await new Promise(() => {})
    record.accepted = status === 200
    if (delayMs) await sleep(delayMs)
    // The error response echoes the authorization header, as some gateways do, so that tests detect it being logged.
    const refusal = `refused ${request.headers.authorization}`
    return {
      status,
      retryAfter,
      errorMessage: refusal,
      body: encodeResponse(request.signal, rejected, isJson, refusal),
    }
  }

  async function onHttpRequest(request, response) {
    const { headers } = request
    const raw = await buffer(request).catch(() => undefined)
    const signal = /(traces|metrics|logs)(\?|$)/.exec(request.url)?.[1]
    if (!raw || !signal) return response.writeHead(404).end()
    const { status, retryAfter, errorMessage, body } = await handleExport({
      signal,
      protocol: headers['content-type'] === 'application/json' ? 'http/json' : 'http/protobuf',
      path: request.url,
      headers,
      body: headers['content-encoding'] === 'gzip' ? gunzipSync(raw) : raw,
    })
    response.writeHead(status, {
      'content-type': headers['content-type'],
      // Unlike the default header, this one follows a test's fake clock.
      date: new Date().toUTCString(),
      ...(retryAfter && { 'retry-after': retryAfter }),
    })
    response.end(status === 200 ? body : errorMessage)
  }

  const http = tls
    ? createHttpsServer({ ...tls, requestCert: Boolean(tls.ca) }, onHttpRequest)
    : createHttpServer(onHttpRequest)

  const grpcServer = new grpc.Server()
  const identity = (bytes) => bytes
  for (const [signal, path] of Object.entries(GRPC_PATHS)) {
    const handler = async (call, callback) => {
      const request = { signal, protocol: 'grpc', path, headers: call.metadata.getMap(), body: call.request }
      const { status, errorMessage, body } = await handleExport(request)
      callback(status === 200 ? null : { code: GRPC_STATUS[status] ?? 13, details: errorMessage }, body)
    }
    grpcServer.register(path, handler, identity, identity, 'unary')
  }
  const injector = grpcServer.createConnectionInjector(
    tls
      ? grpc.ServerCredentials.createSsl(
          tls.ca ? Buffer.from(tls.ca) : null,
          [{ cert_chain: Buffer.from(tls.cert), private_key: Buffer.from(tls.key) }],
          Boolean(tls.ca),
        )
      : grpc.ServerCredentials.createInsecure(),
  )

  const listeners = [(socket) => http.emit('connection', socket), (socket) => injector.injectConnection(socket)].map(
    (handleConnection) => ({
      port: 0,
      server: createServer({ noDelay: true }, (socket) => {
        sockets.add(socket)
        socket.on('error', () => {}).on('close', () => sockets.delete(socket))
        if (currentBehavior === 'mute') socket.resume()
        else handleConnection(socket)
      }),
    }),
  )

  async function listen() {
    for (const listener of listeners.filter(({ server }) => !server.listening)) {
      await once(listener.server.listen(listener.port, '127.0.0.1'), 'listening')
      listener.port = listener.server.address().port
    }
  }

  function stopListening() {
    for (const { server } of listeners) server.close()
    for (const socket of sockets) socket.destroy()
  }

  async function close() {
    stopListening()
    grpcServer.forceShutdown()
  }

  registerCleanup(close)
  await listen()
  const [url, grpcUrl] = listeners.map(({ port }) => `${tls ? 'https' : 'http'}://127.0.0.1:${port}`)
  const endpoint = (protocol) => (protocol === 'grpc' ? grpcUrl : url)
  const getAcceptedRequests = (signal) => requests.filter((request) => request.accepted && request.signal === signal)

  return {
    url,
    endpoint,
    /** Returns the environment variables that configure a process to export to this collector. */
    env: (protocol = 'http/protobuf') => ({
      OTEL_EXPORTER_OTLP_ENDPOINT: endpoint(protocol),
      OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
    }),
    /** Every request, accepted or not, except for empty metrics requests: `{ signal, protocol, path, headers, body, accepted, spans, metrics }`. */
    requests,
    /** Returns every accepted span in the shape of a FinishedSpan, plus `resource` and `scope`. */
    spans: () => getAcceptedRequests('traces').flatMap((request) => request.spans),
    /** Returns every accepted log record in the shape of an EventRecord, plus `severityNumber` and `resource`. */
    logs: () => getAcceptedRequests('logs').flatMap((request) => request.logs),
    /** Returns the last accepted export: `{ name, unit, type, temporality, resource, points }` for each metric. */
    metrics: () => getAcceptedRequests('metrics').at(-1)?.metrics ?? [],
    getOpenConnectionCount: () => sockets.size,
    async setBehavior(behavior) {
      currentBehavior = behavior
      if (behavior === 'refuse') stopListening()
      else await listen()
    },
    close,
  }
}
