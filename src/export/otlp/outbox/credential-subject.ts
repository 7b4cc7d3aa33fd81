// A certificate and a JSON Web Token name their owner, so a renewed one is known to belong to the same account. An
// opaque key does not.
import { X509Certificate } from 'node:crypto'

const JWT_PATTERN = /^(?:bearer\s+)?eyJ[\w-]*\.([\w-]+)\.[\w-]+$/i
/** The claims that differ between two tokens of one account. */
const PER_TOKEN_CLAIMS = new Set(['exp', 'iat', 'nbf', 'jti'])

/** Returns the part of `secret` that a renewal preserves, or all of `secret` if it names no subject. */
export function getCredentialSubject(secret: string): string {
  try {
    const [, payload] = JWT_PATTERN.exec(secret) ?? []
    if (payload) {
      const claims = JSON.parse(Buffer.from(payload, 'base64url').toString())
      const stableClaims = Object.entries(claims).filter(([name]) => !PER_TOKEN_CLAIMS.has(name))
      return claims.sub ? JSON.stringify(stableClaims.sort()) : secret
    }
    if (!secret.includes('-----BEGIN CERTIFICATE-----')) return secret
    const { subject, subjectAltName, issuer } = new X509Certificate(secret)
    // Anyone can choose the subject of a self-signed certificate.
    return subject === issuer ? secret : JSON.stringify([subject, subjectAltName, issuer])
  } catch {
    return secret
  }
}
