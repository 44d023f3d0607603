package firewall

import (
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/model"
)

// macroValues has what each macro fixes, as PROTO/DPORT/SPORT. A star stands for several values, with which no one agrees.
var macroValues = func() map[string][]string {
	byName := map[string][]string{}
	for entry := range strings.FieldsSeq(`
	Amanda=*/10080 Auth=tcp/113 BGP=tcp/179 BitTorrent=*/* BitTorrent32=*/* Ceph=tcp/* CVS=tcp/2401 Citrix=*/* DAAP=*/3689 DCC=tcp/6277
	DHCPfwd=udp/67:68/67:68 DNS=*/53 Distcc=tcp/3632 FTP=tcp/21 Finger=tcp/79 GNUnet=*/* GRE=47 Git=tcp/9418 HKP=tcp/11371 HTTP=tcp/80
	HTTPS=tcp/443 ICPV2=udp/3130 ICQ=tcp/5190 IMAP=tcp/143 IMAPS=tcp/993 IPIP=94 IPsec=*/500/500 IPsecah=*/500/500 IPsecnat=*/* IRC=tcp/6667
	Jetdirect=tcp/9100 L2TP=udp/1701 LDAP=tcp/389 LDAPS=tcp/636 MSNP=tcp/1863 MSSQL=tcp/1433 Mail=tcp/* MDNS=udp/5353 Munin=tcp/4949
	MySQL=tcp/3306 NNTP=tcp/119 NNTPS=tcp/563 NTP=udp/123 OSPF=89 OpenVPN=udp/1194 PCA=*/* PMG=tcp/8006 POP3=tcp/110 POP3S=tcp/995 PPtP=*/1723
	Ping=icmp/echo-request PostgreSQL=tcp/5432 Printer=tcp/515 RDP=tcp/3389 RIP=udp/520 RNDC=tcp/953 Razor=tcp/2703 Rdate=tcp/37 Rsync=tcp/873
	SANE=tcp/6566 SMB=*/*/137 SMBswat=tcp/901 SMTP=tcp/25 SMTPS=tcp/465 SNMP=*/* SPAMD=tcp/783 SSH=tcp/22 SVN=tcp/3690 SixXS=*/*
	SPICEproxy=tcp/3128 Squid=tcp/3128 Submission=tcp/587 Syslog=*/514 TFTP=udp/69 Telnet=tcp/23 Telnets=tcp/992 Time=tcp/37 Trcrt=*/*
	VNC=tcp/5900:5999 VNCL=tcp/5500 Web=tcp/* Webcache=tcp/8080 Webmin=tcp/10000 Whois=tcp/43`) {
		name, values, _ := strings.Cut(entry, "=")
		byName[strings.ToLower(name)] = strings.Split(values, "/")
	}
	return byName
}()

// checkTraffic refuses a rule whose protocol and ports the server would.
func checkTraffic(d *converge.Desired, slot model.Key) (problems diag.List) {
	invalid := func(option, reason string) {
		path := d.Wants[slot.At(option)].Path
		problems.Fail(path, "Invalid value for "+diag.PathString(path), reason)
	}
	if d.Gives(slot.At("group")) {
		return nil
	}
	macro := d.Get(slot.At("macro"))
	for i, option := range []string{"proto", "dport", "sport"} {
		stated, fixed := d.Get(slot.At(option)), macroValues[strings.ToLower(macro)]
		switch {
		case stated == "":
		case i < len(fixed) && fixed[i] != "" && fixed[i] != stated:
			invalid(option, "The macro "+macro+" sets it. Leave out one of the two.")
		case option != "proto" && !d.Gives(slot.At("proto")):
			invalid(option, "A port needs proto, such as tcp.")
		}
	}
	return problems
}
