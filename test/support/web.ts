// A client for a running `dsh web` of any version, which uses the same API as the browser client.
//   const web = await dsh.web()
//   const session = await web.createSession()
//   await session.run('/review fix the build') // sends the prompt and waits for the turn to end
//   await session.command('/session-audit') // { kind, text }
//   const respond = await session.waitForApprovalRequest(); respond('rejected') // requires the `approvals` option
//   await web.rpc('agentTeams/setEnabled', { agentId: session.id, enabled: true }) // any method, by parameter names
//   await web.get('/api/status') // without the sign-in cookie, as Prometheus sends it; see also `getSignedIn`
//   const metrics = await web.scrape() // see exposition.ts
//   const { stderr } = await web.stop()
import { randomUUID } from 'node:crypto'
import type { ApprovalServer } from './approvals.ts'
import { isDshAtLeast } from './dsh-version.ts'
import { scrapeMetrics } from './exposition.ts'
import type { ManagedProcess } from './process.ts'

export type WebClient = Awaited<ReturnType<typeof connectWeb>>
export type WebSession = Awaited<ReturnType<WebClient['createSession']>>

const ENTRY_URL_PATTERN = /(http:\/\/127\.0\.0\.1:\d+)\S*(?=\s)/
const MAX_MESSAGES = 1000
/** dsh 0.1 has no sign-in and ignores this cookie, unless a test imitates one with test/e2e/plugins/sign-in.js. */
const IMITATED_COOKIE = 'signed-in'

export async function connectWeb(program: ManagedProcess, workspace: string, approvals?: ApprovalServer) {
  const [entryUrl, url] = await program.waitFor('dsh web to listen', () => ENTRY_URL_PATTERN.exec(program.stdout))
  const metricsUrl = `${url}/api/status/metrics`
  const hasLegacyApi = !isDshAtLeast('0.4')
  const cookie = hasLegacyApi ? IMITATED_COOKIE : await signIn(entryUrl)

  const get = (path: string, init?: RequestInit) => fetch(url + path, init)
  const getSignedIn = (path: string, init?: RequestInit) =>
    get(path, { ...init, headers: { cookie, ...init?.headers } })

  async function sendRpc(method: string, payload: object) {
    const response = await getSignedIn(`/api/${method}`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ type: 'client-request', rpcId: randomUUID(), method, payload }),
    })
    if (!response.ok) throw new Error(`${method} returned HTTP ${response.status}: ${await response.text()}`)
    const { result } = await response.json()
    if (!result.ok) throw new Error(`${method} failed: ${JSON.stringify(result.error)}`)
    return result.value
  }

  const rpc = (method: string, args: object = {}) => sendRpc(method, { args })
  const callSessionApi = (method: string, request: object) =>
    hasLegacyApi ? sendRpc(`session.${method}`, request) : rpc(`session/${method}`, { request })

  function session(sessionId: string) {
    const prompt = (text: string) =>
      callSessionApi('prompt', {
        sessionId,
        mode: 'queue',
        content: [{ type: 'text', text }],
        ...(!hasLegacyApi && { requestId: randomUUID() }),
      })
    const isIdle = async () =>
      hasLegacyApi
        ? (await callSessionApi('list', {})).items.some((item) => item.sessionId === sessionId && !item.running)
        : (await callSessionApi('wait', { sessionId, timeoutMs: 1000 })).reason === 'idle'
    const waitIdle = () => program.waitFor('the turn to end', isIdle)
    return {
      id: sessionId,
      prompt,
      waitIdle,
      async run(text: string) {
        await prompt(text)
        await waitIdle()
      },
      cancel: () => callSessionApi('cancel', { sessionId }),
      fork: async () => session((await callSessionApi('fork', { sessionId })).sessionId),
      selectModel: (model: string, provider = 'deepseek-official') =>
        callSessionApi('selectModel', { sessionId, provider, model }),
      async command(line: string) {
        const attachments = hasLegacyApi ? { images: [] } : { submittedAttachments: [] }
        return (await rpc('commands/execute', { agentId: sessionId, line, ...attachments }))?.result
      },
      async events() {
        const { events, records = events } = hasLegacyApi
          ? await callSessionApi('history', { sessionId, maxMessages: MAX_MESSAGES })
          : await callSessionApi('events', { address: { kind: 'session', sessionId }, maxMessages: MAX_MESSAGES })
        return records.map(({ event }) => event)
      },
      /** Waits for an approval request, and resolves to a function that responds to it. */
      waitForApprovalRequest: () => program.waitFor('an approval request', () => approvals.dequeueRequest(sessionId)),
    }
  }

  return {
    url,
    /** The URL that dsh printed for a browser, which includes the sign-in token if dsh has one. */
    entryUrl,
    metricsUrl,
    program,
    rpc,
    session,
    /** `options` adds fields to the request, such as `agentPreset`. */
    createSession: async (cwd = workspace, options = {}) =>
      session((await callSessionApi('create', { cwd, ...options })).sessionId),
    get,
    getSignedIn,
    scrape: (token?: string) => scrapeMetrics(metricsUrl, token),
    stop: (signal?: NodeJS.Signals) => program.stop(signal),
  }
}

/** Exchanges the token in the URL that dsh printed for a Cookie header value. */
async function signIn(entryUrl: string) {
  const { headers } = await fetch(entryUrl, { redirect: 'manual' })
  return headers
    .getSetCookie()
    .map((cookie) => cookie.split(';')[0])
    .join('; ')
}
