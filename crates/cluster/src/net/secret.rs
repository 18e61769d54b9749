//! The job's secret, and the TLS 1.3 settings under which only its holders can talk.
//!
//! The secret is stretched by HKDF into an Ed25519 key. Both ends present its public half as a raw key (RFC 7250)
//! and accept no other, so the handshake itself proves that each holds the secret, which never travels.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs, io};

use ring::hkdf::{HKDF_SHA256, Salt};
use ring::rand::SystemRandom;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{AlwaysResolvesClientRawPublicKeys, Resumption};
use rustls::crypto::ring::{cipher_suite, sign};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::CertifiedKey;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme,
};

/// Anyone who connects sees the public key and can test guesses against it, so a secret must be beyond guessing.
const LEAST_BYTES: usize = 16;

/// What precedes the 32 bytes of an Ed25519 key in PKCS #8 (RFC 8410).
const PKCS8_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// A secret that cannot be used.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum SecretError {
    #[error("the secret has fewer than {LEAST_BYTES} bytes: use a random one, as from `openssl rand -hex 32`")]
    Short,
    #[error("the token file cannot be read ({0}): give the path of a file that holds the secret")]
    File(io::Error),
    #[error("no key could be made for the secret: {0}")]
    Key(String),
}

/// What the participants in a job share, and nobody else knows.
#[derive(Clone)]
pub struct Secret(Arc<[u8]>);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// Bytes from the operating system's generator.
fn random_bytes() -> Result<[u8; 32], SecretError> {
    ring::rand::generate(&SystemRandom::new()).map(|bytes| bytes.expose()).map_err(no_key)
}

fn no_key(error: impl fmt::Display) -> SecretError {
    SecretError::Key(error.to_string())
}

impl Secret {
    /// These bytes, less any white space around them.
    pub fn new(bytes: impl AsRef<[u8]>) -> Result<Self, SecretError> {
        let bytes = bytes.as_ref().trim_ascii();
        if bytes.len() < LEAST_BYTES { Err(SecretError::Short) } else { Ok(Self(bytes.into())) }
    }

    /// A file's contents. An error does not repeat the path, which may be the secret itself by mistake.
    pub fn from_file(path: &Path) -> Result<Self, SecretError> {
        Self::new(fs::read(path).map_err(SecretError::File)?)
    }

    /// A new one, of 64 hexadecimal digits.
    pub fn random() -> Result<Self, SecretError> {
        Self::new(random_bytes()?.map(|byte| format!("{byte:02x}")).concat())
    }

    /// The bytes, for handing to a worker by a channel that is private already.
    pub fn reveal(&self) -> &[u8] {
        &self.0
    }

    fn key(&self) -> Result<CertifiedKey, SecretError> {
        let (mut seed, stretched) = ([0; 32], Salt::new(HKDF_SHA256, b"lodgepole link").extract(&self.0));
        stretched.expand(&[b"ed25519"], HKDF_SHA256).and_then(|key| key.fill(&mut seed)).map_err(no_key)?;
        let private = sign::any_eddsa_type(&[PKCS8_PREFIX, &seed].concat().into()).map_err(no_key)?;
        let public = private.public_key().ok_or_else(|| no_key("it has no public half"))?.to_vec();
        Ok(CertifiedKey::new(vec![public.into()], private))
    }

    pub(super) fn configs(&self) -> Result<(ClientConfig, ServerConfig), SecretError> {
        let cipher_suites = vec![cipher_suite::TLS13_AES_128_GCM_SHA256];
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, as docs/cluster.md says")]
        let provider = Arc::new(CryptoProvider { cipher_suites, ..rustls::crypto::ring::default_provider() });
        let key = Arc::new(self.key()?);
        let pinned = Arc::new(Pinned(key.cert[0].clone(), provider.signature_verification_algorithms));
        let mut client = ClientConfig::builder_with_provider(Arc::clone(&provider))
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(no_key)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::clone(&pinned) as _)
            .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(Arc::clone(&key))));
        let mut server = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(no_key)?
            .with_client_cert_verifier(pinned)
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(key)));
        (client.resumption, server.send_tls13_tickets) = (Resumption::disabled(), 0);
        Ok((client, server))
    }
}

/// Accepts one public key, and a handshake that is signed with it.
#[derive(Debug)]
struct Pinned(CertificateDer<'static>, WebPkiSupportedAlgorithms);

impl Pinned {
    fn check(&self, key: &CertificateDer) -> Result<(), Error> {
        if *key == self.0 { Ok(()) } else { Err(CertificateError::ApplicationVerificationFailure.into()) }
    }
}

/// The methods that the client's and the server's traits have in common.
macro_rules! signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(rustls::PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            _: &CertificateDer,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls13_signature_with_raw_key(message, &self.0.as_ref().into(), signature, &self.1)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for Pinned {
    signatures!();

    fn verify_server_cert(
        &self,
        key: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check(key).map(|()| ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for Pinned {
    signatures!();

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        key: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check(key).map(|()| ClientCertVerified::assertion())
    }
}
