// The pay-as-you-go providers that dsh ships. Every other provider is a subscription, such as `github-copilot`,
// `openai-codex` or `zai` (whose address is the Coding Plan's), or is defined by the user, and has no list price.

/** Providers whose id in @pydantic/genai-prices is the same as in dsh. */
const SAME_ID_PROVIDERS = [
  'anthropic',
  'azure',
  'baseten',
  'cerebras',
  'deepseek',
  'fireworks',
  'google',
  'groq',
  'meta',
  'minimax',
  'mistral',
  'moonshotai',
  'openai',
  'openrouter',
  'together',
]

/** Providers that only dsh's model catalog prices. */
const CATALOG_ONLY_PROVIDERS = [
  'ant-ling',
  'cloudflare-ai-gateway',
  'huggingface',
  'minimax-cn',
  'moonshotai-cn',
  'nvidia',
  'opencode',
  'radius',
  'vercel-ai-gateway',
  'xiaomi',
]

/** A provider's id in each bundled price list that covers it. */
export interface Vendor {
  libraryId?: string
  catalogId?: string
}

const VENDOR_BY_PROVIDER = new Map<string | undefined, Vendor>([
  ...SAME_ID_PROVIDERS.map((id) => [id, { libraryId: id, catalogId: id }] as const),
  ...CATALOG_ONLY_PROVIDERS.map((id) => [id, { catalogId: id }] as const),
  ['deepseek-official', { libraryId: 'deepseek' }],
  ['deepseek-account', { libraryId: 'deepseek' }],
  ['amazon-bedrock', { libraryId: 'aws', catalogId: 'amazon-bedrock' }],
  ['azure-openai-responses', { libraryId: 'azure', catalogId: 'azure' }],
  ['cloudflare-workers-ai', { libraryId: 'cloudflare', catalogId: 'cloudflare-workers-ai' }],
  ['google-vertex', { libraryId: 'google', catalogId: 'google-vertex' }],
  ['xai', { libraryId: 'x-ai', catalogId: 'xai' }],
])

/** Returns the vendor that bills requests to `provider`, or undefined unless it is a pay-as-you-go provider. */
export const getVendor = (provider: string | undefined): Vendor | undefined => VENDOR_BY_PROVIDER.get(provider)

export const listVendors = (): Vendor[] => [...VENDOR_BY_PROVIDER.values()]

/** The id of dsh's web search provider that calls DeepSeek's Search API. */
export const DEEPSEEK_SEARCH_PROVIDER = 'deepseek-search-api'
/** The id of dsh's web search provider that runs each query as a model request, whose tokens dsh does not report. */
export const MODEL_SEARCH_PROVIDER = 'deepseek-official'
/** The model route under whose provider the Search API's fees are listed. */
export const DEEPSEEK_SEARCH_ROUTE = { provider: 'deepseek-official' }
/** The settings of web search are recorded and looked up like those of a model route, under this reserved name. */
export const WEB_SEARCH_ROUTE = { provider: ':web-search' }
/** dsh first shipped the Search API with this log format. Earlier releases have other search providers. */
export const MIN_SEARCH_API_FORMAT = 4
