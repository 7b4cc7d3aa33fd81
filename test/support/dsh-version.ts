// The version of the dsh under test, which DSH_BIN selects. To require a version, see require-dsh.ts.
//   const rowCount = isDshAtLeast('0.4') ? 2 : 1
import { getDshVersion } from '../../scripts/toolchain/dsh.js'

export const DSH_VERSION: string = getDshVersion()

/** A prerelease counts as its release, so 0.4.0-rc.2 is at least `0.4` and `0.4.0`. */
export const isDshAtLeast = (minimumVersion: string) =>
  DSH_VERSION.localeCompare(minimumVersion, 'en', { numeric: true }) >= 0

/** The model that a session uses unless it selects another. */
export const DEFAULT_MODEL = isDshAtLeast('0.4') ? 'deepseek-flash' : 'deepseek-v4-flash'

/** Whether dsh offers only `run_code` unless it is configured otherwise. */
export const IS_CODE_MODE_DEFAULT = isDshAtLeast('0.4.1')
