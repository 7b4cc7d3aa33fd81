// Reads the settings of a model provider that affect its prices. No event or request contains them.

import { asArray, asNonEmptyString, asRecord, type UnknownRecord } from '../util/type-guards.ts'
import { type HostContext, invokeMethod } from './context.ts'
import type { Env } from './environment.ts'
import { DEEPSEEK_SEARCH_PROVIDER, WEB_SEARCH_ROUTE } from './vendors.ts'

export interface ProviderSettings {
  /** The host that receives the requests, if it is not the vendor's own. */
  customHost?: string
  cacheRetention?: 'long'
  searchProvider?: string
  /** Set if the provider's credential could be a subscription. See `usesSubscription`. */
  allowsSubscription?: boolean
  /** The variable that the provider's settings name for its key. It overrides a stored sign-in. */
  keyVariable?: string
}

const DEEPSEEK_API_KEY_PROVIDER = 'deepseek-official'
const DEEPSEEK_PROVIDERS = new Set([DEEPSEEK_API_KEY_PROVIDER, 'deepseek-account'])
const DEEPSEEK_ENTRY_ID = 'llm-deepseek'
const DEEPSEEK_BASE_URL = 'https://api.deepseek.com'
/** Providers whose address contains the customer's region or account, and the domains of those addresses. */
const CLOUD_PROVIDER_PATTERN = /^(amazon|azure|google|cloudflare)/
const CLOUD_HOST_PATTERN = /\.(amazonaws|azure|googleapis|cloudflare)\.com$/

/** The pay-as-you-go providers whose OAuth sign-in is a subscription. */
const SUBSCRIPTION_SIGN_IN_PROVIDERS = new Set(['anthropic', 'meta', 'openai', 'xai'])

const ANTHROPIC_OAUTH_VARIABLE = 'ANTHROPIC_OAUTH_TOKEN'
/** In the order in which dsh's gateway adapter tries them. */
const ANTHROPIC_KEY_VARIABLES = ['ANTHROPIC_AUTH_TOKEN', ANTHROPIC_OAUTH_VARIABLE, 'ANTHROPIC_API_KEY']
const ANTHROPIC_OAUTH_MARKER = 'sk-ant-oat'

/** From dsh 0.4, a setting that can change without a restart is a reference with a `get` method. */
const readSetting = (parent: unknown, key: unknown): unknown => {
  const value = asRecord(parent)[String(key)]
  return typeof asRecord(value).get === 'function' ? invokeMethod(value, 'get') : value
}

/** Earlier releases keep a provider's settings in the `settings` service, and later ones in its loader entry. */
function readProviderProfile(ctx: HostContext, { settingsNs, settingsPath }: UnknownRecord): unknown {
  let section = invokeMethod(ctx.get('settings'), 'get', settingsNs)
  if (!section) {
    const entries = (invokeMethod(ctx.get('loader'), 'entries') ?? []) as Iterable<UnknownRecord>
    const entry = Iterator.from(entries).find(({ options, fiber }) => fiber && asRecord(options).id === settingsNs)
    const fiber = asRecord(entry?.fiber)
    section = fiber.effectiveConfig ?? fiber.config
  }
  return asArray(settingsPath).reduce(readSetting, section)
}

/** Without `defaultUrl`, the vendor's own domain is recognized by its name, as `openai` in `api.openai.com`. */
function isVendorHost(host: string, provider: string, defaultUrl: string | undefined): boolean {
  if (CLOUD_PROVIDER_PATTERN.test(provider)) return CLOUD_HOST_PATTERN.test(host)
  if (defaultUrl) return host === URL.parse(defaultUrl)?.hostname
  return host.split('.').at(-2) === provider.split('-')[0]
}

function findCustomHost(url: string | undefined, provider: string, defaultUrl: string | undefined): string | undefined {
  const host = url && (URL.parse(url)?.hostname ?? url)
  return host && !isVendorHost(host, provider, defaultUrl) ? host : undefined
}

/**
 * Returns the custom host of DeepSeek's API key provider and the setting that names it, from a profile's `patches` in
 * their order of application. Returns undefined for DeepSeek's own host, and for a `baseURL` that is not a string.
 */
export function findCustomDeepSeekHost(patches: readonly UnknownRecord[], env: Env) {
  const patch = patches.findLast((fields) => fields.id === DEEPSEEK_ENTRY_ID && 'config' in fields)
  const { baseURL } = asRecord(patch?.config)
  const host = findCustomHost(
    asNonEmptyString(baseURL ?? env.DEEPSEEK_BASE_URL),
    DEEPSEEK_API_KEY_PROVIDER,
    DEEPSEEK_BASE_URL,
  )
  return host ? { host, setting: baseURL ? `baseURL of ${DEEPSEEK_ENTRY_ID}` : 'DEEPSEEK_BASE_URL' } : undefined
}

/** Without a configured provider, dsh prefers DeepSeek's own, and otherwise requires that there is only one. */
function readSearchSettings(ctx: HostContext): ProviderSettings | undefined {
  const readEntrySetting = (settingsNs: string, key: string) =>
    asNonEmptyString(readProviderProfile(ctx, { settingsNs, settingsPath: [key] }))
  const providerIds = asArray(asRecord(invokeMethod(ctx.get('web'), 'listProviders')).search).map((provider) =>
    asNonEmptyString(asRecord(provider).id),
  )
  const searchProvider =
    readEntrySetting('web', 'searchProvider') ??
    asNonEmptyString(process.env.DSH_WEB_SEARCH_PROVIDER) ??
    providerIds.find((id) => id === DEEPSEEK_SEARCH_PROVIDER) ??
    providerIds.find((id) => id !== DEEPSEEK_API_KEY_PROVIDER)
  if (searchProvider !== undefined && searchProvider !== DEEPSEEK_SEARCH_PROVIDER) return { searchProvider }
  // Unless the Search API has its own address or key, it is served at the origin of the model route.
  const url = readEntrySetting('web-deepseek-api', 'searchBaseURL')
  const customHost =
    url || readEntrySetting('web-deepseek-api', 'searchApiKeyEnv')
      ? findCustomHost(url, DEEPSEEK_API_KEY_PROVIDER, DEEPSEEK_BASE_URL)
      : readProviderSettings(ctx, DEEPSEEK_API_KEY_PROVIDER)?.customHost
  return searchProvider || customHost ? { searchProvider, customHost } : undefined
}

/** Returns undefined if dsh does not list the settings of `provider`. */
export function readProviderSettings(ctx: HostContext, provider: string): ProviderSettings | undefined {
  if (provider === WEB_SEARCH_ROUTE.provider) return readSearchSettings(ctx)
  const entry = asArray(invokeMethod(ctx.get('llm'), 'listConfigurableProviders'))
    .map(asRecord)
    .find((candidate) => candidate.provider === provider)
  if (!entry) return undefined
  const profile = readProviderProfile(ctx, entry)
  const isDeepSeek = DEEPSEEK_PROVIDERS.has(provider)
  // dsh copies the variables of its `.env` files into `process.env`.
  const { DEEPSEEK_BASE_URL: environmentUrl, PI_CACHE_RETENTION: environmentRetention } = process.env
  const url = asNonEmptyString(readSetting(profile, 'baseURL') ?? (isDeepSeek ? environmentUrl : undefined))
  const defaultUrl = isDeepSeek ? DEEPSEEK_BASE_URL : asNonEmptyString(entry.defaultBaseURL)
  const hasLongRetention =
    !isDeepSeek &&
    (readSetting(profile, 'cacheRetention') ?? environmentRetention) === 'long' &&
    readSetting(readSetting(profile, 'compat'), 'supportsLongCacheRetention') !== false
  return {
    customHost: findCustomHost(url, provider, defaultUrl),
    cacheRetention: hasLongRetention ? 'long' : undefined,
    allowsSubscription: SUBSCRIPTION_SIGN_IN_PROVIDERS.has(provider),
    keyVariable: asNonEmptyString(readSetting(profile, 'apiKeyEnv')),
  }
}

/**
 * Returns whether `provider` authenticates with a subscription: a stored OAuth sign-in, or a token in a variable. It
 * never asks dsh's credential store for a secret: `describeRecord` and `describe` return only metadata.
 */
export async function usesSubscription(ctx: HostContext, provider: string, keyVariable?: string): Promise<boolean> {
  const describe = async (method: string, key: string) =>
    asRecord(await invokeMethod(ctx.get('credentials'), method, key))
  const kind = keyVariable ? undefined : (await describe('describeRecord', `llm-pi-ai/${provider}`)).kind
  if (kind || provider !== 'anthropic') return kind === 'grant'
  for (const name of keyVariable ? [keyVariable] : ANTHROPIC_KEY_VARIABLES) {
    const value = process.env[name]
    if (value || (await describe('describe', name)).configured)
      return value ? value.includes(ANTHROPIC_OAUTH_MARKER) : name === ANTHROPIC_OAUTH_VARIABLE
  }
  return false
}
