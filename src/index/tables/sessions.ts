// One row for each session, subagents included.

import { defineTable } from '../table.ts'

export const sessionsTable = defineTable({
  name: 'sessions',
  columns: {
    id: 'TEXT',
    rootId: 'TEXT',
    isSubagent: 'INTEGER',
    createdAt: 'INTEGER',
    lastEventAt: 'INTEGER',
    title: 'TEXT',
    cwd: 'TEXT',
    /** The name of the git repository, as recorded while the session ran. */
    repository: 'TEXT',
    preset: 'TEXT',
    agentName: 'TEXT',
    /** 0 if a turn ran without the plugin, so that the requests which dsh does not log are missing. */
    isAnnotated: 'INTEGER',
    /** 1 if a deleted session had the same id. */
    hasPredecessor: 'INTEGER',
    /** 1 if the log has been deleted. Such a session has rows only in `requests` and `productivity`. */
    isDeleted: 'INTEGER',
    /** 1 if the log was deleted before a report read all of its requests, so that `productivity` lacks rows. */
    hasUnreadRequests: 'INTEGER',
    /** Set only for a deleted session, which has no `cwd` to resolve. */
    project: 'TEXT',
  },
  createWriter: (insertRow, { sessionTree }) => ({
    subscriber: (session) => ({
      onReplayed({ isAnnotated }) {
        const { periods = [], requests = [] } = session.annotations ?? {}
        const { id, subagent, createdAt, cwd, preset } = session.info
        insertRow(session, {
          id,
          rootId: sessionTree[0].info.id,
          isSubagent: subagent,
          createdAt,
          lastEventAt:
            requests.length > 0 ? Math.max(session.lastEventAt ?? 0, requests.at(-1)?.time ?? 0) : session.lastEventAt,
          title: session.tracker.title,
          cwd,
          repository: periods.find(({ repository }) => repository)?.repository,
          preset,
          isAnnotated,
          hasPredecessor: session.annotations?.hasPredecessor,
          agentName: session.agentName,
          isDeleted: false,
        })
      },
    }),
  }),
})
