//! TLS with redis-cli's options.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore,
    SignatureScheme,
};

use crate::{Error, Result};

/// Any of these turns TLS on.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "TLS, as in redis-cli")]
pub struct TlsOptions {
    /// Use TLS, as rediss:// and each option below do
    #[arg(long)]
    tls: bool,
    /// Trust the authorities in this file, whichever host they name [default: the system's]
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// Trust the authorities in this folder's files
    #[arg(long, value_name = "DIR")]
    cacertdir: Option<PathBuf>,
    /// Present this client certificate
    #[arg(long, value_name = "FILE")]
    cert: Option<PathBuf>,
    /// Use this private key, which must not be encrypted [default: in the certificate's file]
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// Do not check the server's certificate
    #[arg(long)]
    insecure: bool,
    /// Ask for this server name [default: the host]
    #[arg(long, value_name = "HOST")]
    sni: Option<String>,
}

/// What all connections share.
pub struct Tls {
    config: Arc<ClientConfig>,
    name: ServerName<'static>,
    name_is_given: bool,
}

impl Tls {
    pub fn new(options: &TlsOptions, host: &str) -> Result<Self> {
        #[allow(deprecated, reason = "the other provider takes minutes to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut own = options.cacert.as_deref().map(certificates).transpose()?.unwrap_or_default();
        if let Some(folder) = &options.cacertdir {
            let found = rustls_native_certs::load_certs_from_paths(None, Some(folder)).certs;
            if found.is_empty() {
                return Err(Error::reading(folder, "it is not a folder of PEM certificates"));
            }
            own.extend(found);
        }
        let mut chain = None;
        if !options.insecure {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(match own.is_empty() {
                true => rustls_native_certs::load_native_certs().certs,
                false => own.clone(),
            });
            let built = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone());
            chain = Some(built.build().map_err(|_| {
                Error::input("there is no certificate authority to trust; give `--cacert FILE`")
            })?);
        }
        let schemes = provider.signature_verification_algorithms.supported_schemes();
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|cause| Error::System(format!("cannot set up TLS: {cause}")))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { chain, own, schemes }));
        let config = match &options.cert {
            None => builder.with_no_client_auth(),
            Some(cert) => {
                let (chain, path) = (certificates(cert)?, options.key.as_ref().unwrap_or(cert));
                let key = PrivateKeyDer::from_pem_slice(&read(path)?).ok();
                let key = key.and_then(|key| provider.key_provider.load_private_key(key).ok());
                let why = "it holds no unencrypted RSA, ECDSA or Ed25519 key; give one with --key";
                let key = CertifiedKey::new(chain, key.ok_or_else(|| Error::reading(path, why))?);
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key)))
            }
        };
        let name = ServerName::try_from(options.sni.as_deref().unwrap_or(host).to_owned())
            .map_err(|_| Error::input("TLS needs a valid host name; give one with `--sni HOST`"))?;
        Ok(Self { config: config.into(), name, name_is_given: options.sni.is_some() })
    }

    /// A session with `host`. Clusters name their nodes by IP address, which certificates seldom
    /// hold, so those are asked for the URL's name.
    pub fn session(&self, host: &str) -> Result<ClientConnection, rustls::Error> {
        let name = match ServerName::try_from(host.to_owned()) {
            Ok(name @ ServerName::DnsName(_)) if !self.name_is_given => name,
            Ok(name) if matches!(self.name, ServerName::IpAddress(_)) && !self.name_is_given => {
                name
            }
            _ => self.name.clone(),
        };
        ClientConnection::new(self.config.clone(), name)
    }
}

/// What the user can do about a failed handshake.
pub fn remedy(error: &rustls::Error) -> &'static str {
    match error {
        rustls::Error::InvalidCertificate(error) if is_other_name(error) => {
            "give the certificate's name with `--sni HOST`"
        }
        rustls::Error::InvalidCertificate(CertificateError::Other(_)) => {
            "give an X.509 v3 certificate's authority with `--cacert FILE`, or use --insecure"
        }
        rustls::Error::InvalidCertificate(_) => {
            "give its authority with `--cacert FILE`, or skip the check with --insecure"
        }
        rustls::Error::AlertReceived(_) => {
            "give a client certificate that it accepts with `--cert FILE --key FILE`"
        }
        _ => "if this port has no TLS, use redis:// and no TLS options",
    }
}

fn is_other_name(error: &CertificateError) -> bool {
    use CertificateError::{NotValidForName, NotValidForNameContext};
    matches!(error, NotValidForName | NotValidForNameContext { .. })
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|cause| Error::reading(path, cause))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(path)?).collect();
    let found = found.ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| Error::reading(path, "it holds no PEM certificate"))
}

/// redis-cli never checks the host's name, so private certificates seldom have one. The name is
/// checked only under the system's authorities, which sign for anyone.
#[derive(Debug)]
struct Verifier {
    /// None with `--insecure`.
    chain: Option<Arc<WebPkiServerVerifier>>,
    /// The certificates that the user trusts. One may be the server's own, self-signed.
    own: Vec<CertificateDer<'static>>,
    schemes: Vec<SignatureScheme>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let is_trusted = self.own.iter().any(|own| own[..] == certificate[..]);
        let Some(chain) = self.chain.as_ref().filter(|_| !is_trusted) else {
            return Ok(ServerCertVerified::assertion());
        };
        match chain.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // The name is checked last, so the chain is good.
            Err(rustls::Error::InvalidCertificate(error))
                if is_other_name(&error) && !self.own.is_empty() =>
            {
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chain.as_ref().map_or(Ok(HandshakeSignatureValid::assertion()), |chain| {
            chain.verify_tls12_signature(message, certificate, signed)
        })
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chain.as_ref().map_or(Ok(HandshakeSignatureValid::assertion()), |chain| {
            chain.verify_tls13_signature(message, certificate, signed)
        })
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.schemes.clone()
    }
}
