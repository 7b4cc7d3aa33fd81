// Resolves the endpoint and transport settings of a signal.
import { extractBasicAuth, resolveCredentials } from './credentials.ts'
import * as formats from './formats.ts'
import { COMPRESSIONS, type Compression, type OtlpProtocol, type OtlpSignal, PROTOCOLS } from './options.ts'
import { shouldBypassProxy } from './proxy.ts'
import { findEnvEndpoint, type SettingSources } from './sources.ts'

export interface Destination<S extends OtlpSignal = OtlpSignal> {
  signal: S
  url: URL
  protocol: OtlpProtocol
  headers: formats.KeyValuePairs
  /** Names of the environment variables whose credentials are not sent, because they belong to another endpoint. */
  withheld?: string[]
  compression: Compression
  timeoutMs: number
  tls: { ca?: string; cert?: string; key?: string }
  proxy?: { url: URL; headers: formats.KeyValuePairs }
}

interface EndpointSetting {
  name: string
  text: string | undefined
  isBase: boolean
}

const TENANT_KEY_PATTERN = /org|tenant|account|project|dataset|stream|workspace|namespace/i
const ACCOUNT_KEY_PATTERN = /org|tenant|account/i
const SECRET_KEY_PATTERN = /auth|key|token|secret|passw/i

/**
 * Returns a hash of the signal, URL and tenant (the Basic authentication user, and any header or query parameter such
 * as X-Scope-OrgID). Credentials are excluded, so the id is stable when a key is replaced.
 */
export const getDestinationId = (destination: Destination) => hashDestination(destination, getTenant(destination).user)

/** Like `getDestinationId`, but excludes the Basic authentication user, which may be replaced with its password. */
export const getEndpointId = (destination: Destination) => hashDestination(destination, '')

function hashDestination(destination: Destination, user: string): string {
  const { signal, url } = destination
  const text = JSON.stringify([signal, url.origin + url.pathname, user, getTenant(destination).tenant])
  return process.getBuiltinModule('node:crypto').hash('sha256', text).slice(0, 16)
}

/**
 * Whether the tenant alone identifies the account. A dataset "dsh" or a user "api" does not: two accounts may both have
 * one.
 */
export function hasAccountIdentifier(destination: Destination): boolean {
  const { user, tenant } = getTenant(destination)
  return (
    (!/^(api)?$/i.test(user) && !SECRET_KEY_PATTERN.test(user)) || tenant.some(([key]) => ACCOUNT_KEY_PATTERN.test(key))
  )
}

function getTenant({ url, headers }: Destination) {
  const tenant = [...Object.entries(headers), ...url.searchParams].filter(
    ([key]) => TENANT_KEY_PATTERN.test(key) && !SECRET_KEY_PATTERN.test(key),
  )
  const [, basicCredential = ''] = /^basic\s+(.*)/i.exec(headers.authorization ?? '') ?? []
  const [, user = ''] = /^([^:]*):./.exec(Buffer.from(basicCredential, 'base64').toString()) ?? []
  return { user, tenant: tenant.sort() }
}

export function resolveDestination<S extends OtlpSignal>(
  sources: SettingSources,
  signal: S,
  timeoutVariableName: string,
): Destination<S> | undefined {
  const { config } = sources
  const configuredEndpoint = getConfigEndpoint(sources, signal)
  const endpoint = configuredEndpoint ?? findEnvEndpoint(sources.env, signal)
  if (!endpoint || !isSignalEnabled(sources, signal)) return undefined
  if (!configuredEndpoint && config.hasInvalidEndpoint) {
    sources.warn(
      `the config has an invalid endpoint setting that may override ${endpoint.name}; nothing is pushed until it is fixed`,
    )
    return undefined
  }

  const protocol =
    config.protocol ??
    sources.readExporterVariable(signal, 'PROTOCOL', formats.createEnumFormat(PROTOCOLS)) ??
    'http/protobuf'
  const getGrpcScheme = () =>
    sources.readExporterVariable(signal, 'INSECURE', formats.booleanFlag) === 'true' ? 'http' : 'https'
  const urlFormat = formats.createUrlFormat(protocol === 'grpc' ? getGrpcScheme() : undefined)
  // Do not fall back to the next endpoint: that would send data to a destination that the user did not choose.
  const url = sources.parse(endpoint.name, endpoint.text, urlFormat, 'nothing is pushed to it')
  if (!url) return undefined
  if (endpoint.isBase && protocol !== 'grpc') {
    // Backends often show the full URL for traces, and users paste that as the base.
    url.pathname = `${url.pathname.replace(/(\/v1\/(traces|metrics|logs))?\/?$/, '')}/v1/${signal}`
  }

  const { headers, cert, key, withheld } = resolveCredentials(sources, signal, url)
  return {
    signal,
    url,
    protocol,
    headers,
    ...(withheld.length > 0 && { withheld }),
    compression:
      config.compression ??
      sources.readExporterVariable(signal, 'COMPRESSION', formats.createEnumFormat(COMPRESSIONS)) ??
      'none',
    timeoutMs:
      config.timeoutMs ??
      Math.min(
        sources.readExporterVariable(signal, 'TIMEOUT', formats.timeout) ?? 10_000,
        sources.readVariable(timeoutVariableName, formats.timeout) ?? Number.POSITIVE_INFINITY,
      ),
    tls: {
      ca:
        sources.readConfigFile('certificate', formats.pemFile) ??
        sources.readExporterVariable(signal, 'CERTIFICATE', formats.pemFile),
      cert,
      key,
    },
    proxy: resolveProxy(sources, url, protocol),
  }
}

function getConfigEndpoint({ config }: SettingSources, signal: OtlpSignal): EndpointSetting | undefined {
  return [
    { name: `otlp.${signal}Endpoint`, text: config[`${signal}Endpoint`]?.trim(), isBase: false },
    { name: 'otlp.endpoint', text: config.endpoint?.trim(), isBase: true },
  ].find(({ text }) => text)
}

function isSignalEnabled(sources: SettingSources, signal: OtlpSignal): boolean {
  const isEnabledByDefault = signal !== 'logs' || Boolean(sources.config.logsEndpoint?.trim())
  return (
    sources.config[signal] ??
    (sources.readVariable('OTEL_SDK_DISABLED', formats.booleanFlag) !== 'true' &&
      (sources.readVariable(`OTEL_${signal.toUpperCase()}_EXPORTER`, formats.exporterList) ?? isEnabledByDefault))
  )
}

function resolveProxy(sources: SettingSources, url: URL, protocol: OtlpProtocol): Destination['proxy'] {
  const resolveNameCase = (name: string) => (sources.getVariableText(name.toLowerCase()) ? name.toLowerCase() : name)
  // Cleartext HTTP/2 does not work through a forward proxy.
  if (protocol === 'grpc' && url.protocol === 'http:') return undefined
  if (shouldBypassProxy(url, sources.getVariableText(resolveNameCase('NO_PROXY')) ?? '')) return undefined
  const name = resolveNameCase(url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY')
  const proxy = sources.readVariable(name, formats.createUrlFormat('http'))
  return proxy && { url: proxy, headers: extractBasicAuth(proxy, 'proxy-authorization') }
}
