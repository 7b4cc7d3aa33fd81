// An export cannot be undone, so backfill fails if the configured endpoint cannot be determined.

import { findEndpointExpression, listProfiles } from '../../config/profiles.ts'

/**
 * Throws if a `!!js` expression determines the traces or logs endpoint. Without `profileName`, checks every profile that has
 * the plugin.
 */
export function assertEndpointIsStatic(home: string, profileName: string | undefined): void {
  for (const { name, installed, expressions } of listProfiles(home)) {
    const key = findEndpointExpression(expressions, ['traces', 'logs'])
    if (!key || !installed || name !== (profileName ?? name)) continue
    throw new Error(
      `cannot tell where the profile "${name}" sends traces: its ${key} is a !!js expression, which only dsh evaluates; ` +
        'set a literal endpoint, use OTEL_EXPORTER_OTLP_ENDPOINT, or choose another --profile',
    )
  }
}
