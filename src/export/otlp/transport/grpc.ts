// OTLP over gRPC: one unary call on Node's HTTP/2.
import type { ClientHttp2Session, IncomingHttpHeaders } from 'node:http2'
import { ExportFailure } from '../failure.ts'
import { SIGNALS } from '../signals/index.ts'
import { openConnection } from './connection.ts'
import { createGrpcFailure } from './grpc-status.ts'
import { type CreateTransport, MAX_RESPONSE_BYTES, readResponseBody } from './transport.ts'

/** Each message is prefixed with a compression flag and its length. */
const PREFIX_BYTES = 5

/** gRPC limits a timeout value to eight digits. */
const toGrpcTimeout = (ms: number) => (ms < 1e8 ? `${ms}m` : `${Math.ceil(ms / 1000)}S`)

export const createGrpcTransport: CreateTransport = (destination, userAgent, signal) => {
  const useGzip = destination.compression === 'gzip'
  const headers = {
    ':method': 'POST',
    ':path': SIGNALS[destination.signal].serializer.grpcMethod,
    te: 'trailers',
    'grpc-timeout': toGrpcTimeout(destination.timeoutMs),
    'content-type': 'application/grpc',
    ...(useGzip && { 'grpc-encoding': 'gzip' }),
    'grpc-accept-encoding': 'gzip',
    'user-agent': userAgent,
    ...destination.headers,
  }
  let sessionPromise: Promise<ClientHttp2Session> | undefined

  function openSession(): Promise<ClientHttp2Session> {
    const clearSession = () => {
      if (sessionPromise === pendingSession) sessionPromise = undefined
    }
    const pendingSession = openConnection(destination, signal).then((socket) => {
      if ('alpnProtocol' in socket && socket.alpnProtocol !== 'h2') {
        socket.destroy()
        throw new ExportFailure('protocolError', 'does not support HTTP/2')
      }
      const { connect } = process.getBuiltinModule('node:http2')
      const session = connect(destination.url.origin, { createConnection: () => socket })
      session.on('error', clearSession).on('goaway', clearSession).on('close', clearSession).unref()
      return session
    })
    pendingSession.catch(clearSession)
    return pendingSession
  }

  return async (message) => {
    sessionPromise ??= openSession()
    const call = (await sessionPromise).request(headers)
    let metadata: IncomingHttpHeaders = {}
    const mergeMetadata = (received: IncomingHttpHeaders) => {
      metadata = { ...metadata, ...received }
    }
    call.on('response', mergeMetadata).on('trailers', mergeMetadata)
    const prefix = Buffer.alloc(PREFIX_BYTES)
    prefix.writeUInt32BE(message.length, prefix.writeUInt8(useGzip ? 1 : 0))
    call.end(Buffer.concat([prefix, message]))
    const response = await readResponseBody(call)
    if (metadata['grpc-status'] !== '0') throw createGrpcFailure(metadata)
    const payload = response.subarray(PREFIX_BYTES)
    const body =
      response[0] === 1
        ? process.getBuiltinModule('node:zlib').gunzipSync(payload, { maxOutputLength: MAX_RESPONSE_BYTES })
        : payload
    return { body, date: metadata.date }
  }
}
