// The outbox's directory and limits.
import { join } from 'node:path'
import { DAY_MS } from '../../../util/calendar.ts'
import { FORMAT_VERSION } from './format.ts'

export const MAX_BYTES = 100 * 2 ** 20
export const MAX_AGE_MS = 30 * DAY_MS

/** The age limit of a file for a destination that the pruning process does not export to, and so cannot attempt. */
export const MAX_UNATTEMPTED_AGE_MS = 3 * MAX_AGE_MS

export const getOutboxDirectory = (home: string) => join(home, 'dsh-exporter', 'outbox', `v${FORMAT_VERSION}`)
