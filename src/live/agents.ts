// The current state of each live agent: dsh's agent list joined with the state of the session trackers.

import { findAuditor } from '../audit/auditor.ts'
import type { HarnessAgent } from '../dsh/agent-services.ts'
import type { SessionInfo } from '../dsh/events.ts'
import { isUserWait, type WaitState } from '../session/types.ts'
import type { LiveSessions } from './sessions.ts'

export interface LiveAgent {
  info: SessionInfo
  status: 'running' | 'idle'
  /** `since` is undefined for a wait that began before this instance started. */
  wait: Pick<WaitState, 'on'> & Partial<WaitState>
  /** For a running agent: the time since its last activity, or since that of the subagents it is waiting on. */
  inactiveMs?: number
  contextFill?: number
  /** Id of the rule that detected a loop. Set only while the loop lasts. */
  looping?: string
  title(): string | undefined
}

export const isWaitingForUser = ({ wait }: LiveAgent) => isUserWait(wait.on)

/** Returns running agents first, in descending order of `inactiveMs`. */
export function listLiveAgents(
  sessions: LiveSessions,
  dshAgents: HarnessAgent[] | undefined,
  now: number,
): LiveAgent[] {
  const knownAgents =
    dshAgents ??
    sessions.all().map(({ info, tracker }) => ({
      info,
      running: (tracker.wait?.on ?? 'prompt') !== 'prompt',
      getTitle: () => undefined,
    }))
  const agents = knownAgents.map(({ info, running, getTitle }): LiveAgent => {
    const session = sessions.get(info.id)
    const tracker = session?.tracker
    const trackedWait = tracker?.wait
    // dsh's status and the tracker disagree between an agent's activation and its turn start, and between its turn end
    // and going idle.
    const isConsistent =
      trackedWait &&
      (trackedWait.on === 'prompt'
        ? !running
        : running || trackedWait.on === 'compaction' || trackedWait.on === 'approval')
    return {
      info,
      status: running ? 'running' : 'idle',
      wait: isConsistent ? trackedWait : { on: running ? 'unknown' : 'prompt' },
      inactiveMs: running && isConsistent ? Math.max(0, now - (tracker?.lastActiveAt ?? now)) : undefined,
      contextFill: tracker?.contextFill,
      looping: running && session ? findAuditor(session)?.loopDetector.getActiveRule(now) : undefined,
      title: () => getTitle() ?? tracker?.title,
    }
  })
  propagateActivityToParents(agents)
  const getSortKey = ({ status, inactiveMs = 0, wait }: LiveAgent) =>
    status === 'running' ? inactiveMs : (wait.since ?? 0) - now - 1
  return agents.sort((a, b) => getSortKey(b) - getSortKey(a))
}

/**
 * An agent that waits on a subagent inherits that subagent's `inactiveMs`, or 0 while the subagent waits for the user.
 */
function propagateActivityToParents(agents: readonly LiveAgent[]): void {
  const byId = new Map(agents.map((agent) => [agent.info.id, agent]))
  for (const child of agents) {
    if (child.status !== 'running') continue
    const inactiveMs = isWaitingForUser(child) ? 0 : (child.inactiveMs ?? 0)
    let parent = child.info.subagent ? byId.get(child.info.parentId ?? '') : undefined
    // Each iteration lowers an `inactiveMs`, so the loop terminates even if the parent ids form a cycle.
    while (parent?.wait.on === 'subagent' && inactiveMs < (parent.inactiveMs ?? 0)) {
      parent.inactiveMs = inactiveMs
      parent = parent.info.subagent ? byId.get(parent.info.parentId ?? '') : undefined
    }
  }
}
