// Resolves the credentials for a collector. The config, the shell environment and the dsh home's `.env` can each set an
// endpoint, and a credential is sent only to the endpoint from the same source.
import { type Env, getEnvLayers, isHiddenFromShell } from '../../dsh/environment.ts'
import * as formats from './formats.ts'
import { type OtlpSignal, SIGNAL_NAMES } from './options.ts'
import {
  type FileSettingKey,
  findEnvEndpoint,
  getEnvValue,
  getExporterVariableName,
  type SettingSources,
} from './sources.ts'

/** Returns the headers and client certificate for `url`. Mutates `url`, removing `user:password@`. */
export function resolveCredentials(sources: SettingSources, signal: OtlpSignal, url: URL) {
  const { config, env } = sources
  const isConfigEndpoint = isCredentialAllowed(url, [
    config.endpoint,
    ...SIGNAL_NAMES.map((name) => config[`${name}Endpoint`]),
  ])
  const withheld: string[] = []

  function readCredentialVariable<T>(
    name: string,
    isGeneral: boolean,
    format: formats.SettingFormat<T>,
  ): T | undefined {
    const isLayerAllowed = (layer: Env) => isEnvCredentialAllowed(url, layer, signal, isGeneral)
    const layers = getEnvLayers(env).filter((layer) => name in layer)
    const sourceLayer = isLayerAllowed(env) ? layers.find(isLayerAllowed) : undefined
    if (!sourceLayer && getEnvValue(env, name)) withheld.push(name)
    return sourceLayer && sources.parse(name, getEnvValue(sourceLayer, name), format)
  }
  const readCredential = <T>(getVariableName: (signal?: OtlpSignal) => string, format: formats.SettingFormat<T>) =>
    readCredentialVariable(getVariableName(signal), false, format) ??
    readCredentialVariable(getVariableName(), true, format)
  const readPemCredential = (key: FileSettingKey, suffix: string) =>
    (isConfigEndpoint ? sources.readConfigFile(key, formats.pemFile) : undefined) ??
    readCredential((signalName) => getExporterVariableName(suffix, signalName), formats.pemFile)

  return {
    headers: {
      ...readCredential((signalName) => getExporterVariableName('HEADERS', signalName), formats.headerList),
      ...extractBasicAuth(url, 'authorization'),
      ...(!(config.headersEnv && isConfigEndpoint) && readCredential(getSecretHeadersName, formats.headerList)),
      ...(isConfigEndpoint && resolveConfigHeaders(sources)),
    },
    cert: readPemCredential('clientCertificate', 'CLIENT_CERTIFICATE'),
    key: readPemCredential('clientKey', 'CLIENT_KEY'),
    withheld,
  }
}

/** Whether a credential configured with `endpoints` may be sent to `url`. True if no endpoint is set. */
function isCredentialAllowed(url: URL, endpoints: (string | undefined)[]): boolean {
  const configuredEndpoints = endpoints.filter((text) => text !== undefined)
  const parseOrigin = (text: string) => URL.parse(text.trim().replace(/^(?!\w+:\/\/)/, `${url.protocol}//`))?.origin
  return configuredEndpoints.length === 0 || configuredEndpoints.some((text) => parseOrigin(text) === url.origin)
}

/** A variable that is not signal-specific may belong to another signal's endpoint, including another program's logs. */
function isEnvCredentialAllowed(url: URL, env: Env, signal: OtlpSignal, isGeneral: boolean): boolean {
  const getEndpoints = (signals: readonly OtlpSignal[]) =>
    signals.map((signalName) => findEnvEndpoint(env, signalName)?.text)
  return (
    isCredentialAllowed(url, getEndpoints([signal])) &&
    (!isGeneral || isCredentialAllowed(url, getEndpoints(SIGNAL_NAMES)))
  )
}

/** dsh removes variables whose name contains SECRET from the agent's shell environment. */
const getSecretHeadersName = (signal?: OtlpSignal) => `OTLP_SECRET_${signal ? `${signal.toUpperCase()}_` : ''}HEADERS`

/** Removes `user:password@` from `url`, making it safe to log, and returns it as a Basic `header`. */
export function extractBasicAuth(url: URL, header: string): formats.KeyValuePairs {
  if (!url.username && !url.password) return {}
  const credential = Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString('base64')
  url.username = ''
  url.password = ''
  return { [header]: `Basic ${credential}` }
}

function resolveConfigHeaders(sources: SettingSources): formats.KeyValuePairs {
  const { headers = {}, headersEnv } = sources.config
  if (headersEnv && !sources.getVariableText(headersEnv)) {
    sources.warn('otlp.headersEnv refers to an environment variable that is not set')
  } else if (headersEnv && !isHiddenFromShell(headersEnv)) {
    sources.warn(
      "otlp.headersEnv refers to an environment variable that the agent's shell inherits; put SECRET or TOKEN in its name",
    )
  }
  const inlineHeaders = formats.toHeaders(headers)
  if (!inlineHeaders) sources.warn('otlp.headers contains an invalid HTTP header name or value; it is ignored')
  return {
    ...(headersEnv && sources.readVariable(headersEnv, formats.headerList)),
    ...sources.readConfigFile('headersFile', formats.headerFile),
    ...inlineHeaders,
  }
}
