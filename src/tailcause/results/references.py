"""The works that a methods paragraph may cite, under the words by which it cites them."""

REFERENCES = {
    "Basu et al. 1998": "Basu, A., Harris, I. R., Hjort, N. L. and Jones, M. C. (1998). Robust and efficient "
    "estimation by minimising a density power divergence. Biometrika 85, 549–559.",
    "Belloni et al. 2014": "Belloni, A., Chernozhukov, V. and Hansen, C. (2014). Inference on treatment effects after "
    "selection among high-dimensional controls. Review of Economic Studies 81, 608–650.",
    "Breiman 1996": "Breiman, L. (1996). Stacked regressions. Machine Learning 24, 49–64.",
    "Cameron et al. 2011": "Cameron, A. C., Gelbach, J. B. and Miller, D. L. (2011). Robust inference with multiway "
    "clustering. Journal of Business & Economic Statistics 29, 238–249.",
    "Cattaneo 2010": "Cattaneo, M. D. (2010). Efficient semiparametric estimation of multi-valued treatment effects "
    "under ignorability. Journal of Econometrics 155, 138–154.",
    "Chamberlain 1980": "Chamberlain, G. (1980). Analysis of covariance with qualitative data. Review of Economic "
    "Studies 47, 225–238.",
    "Chernozhukov et al. 2018": "Chernozhukov, V., Chetverikov, D., Demirer, M., Duflo, E., Hansen, C., Newey, W. and "
    "Robins, J. (2018). Double/debiased machine learning for treatment and structural parameters. The Econometrics "
    "Journal 21, C1–C68.",
    "Chernozhukov et al. 2022": "Chernozhukov, V., Cinelli, C., Newey, W., Sharma, A. and Syrgkanis, V. (2022). Long "
    "story short: omitted variable bias in causal machine learning. NBER Working Paper 30302.",
    "Cinelli and Hazlett 2020": "Cinelli, C. and Hazlett, C. (2020). Making sense of sensitivity: extending omitted "
    "variable bias. Journal of the Royal Statistical Society B 82, 39–67.",
    "Coles 2001": "Coles, S. (2001). An Introduction to Statistical Modeling of Extreme Values. Springer.",
    "Cox and Reid 1987": "Cox, D. R. and Reid, N. (1987). Parameter orthogonality and approximate conditional "
    "inference. Journal of the Royal Statistical Society B 49, 1–39.",
    "Davison and Smith 1990": "Davison, A. C. and Smith, R. L. (1990). Models for exceedances over high thresholds. "
    "Journal of the Royal Statistical Society B 52, 393–442.",
    "Deville and Särndal 1992": "Deville, J.-C. and Särndal, C.-E. (1992). Calibration estimators in survey sampling. "
    "Journal of the American Statistical Association 87, 376–382.",
    "Fan and Gijbels 1996": "Fan, J. and Gijbels, I. (1996). Local Polynomial Modelling and Its Applications. Chapman "
    "& Hall.",
    "Farrell et al. 2021": "Farrell, M. H., Liang, T. and Misra, S. (2021). Deep learning for individual "
    "heterogeneity: an automatic inference framework. arXiv:2010.14694.",
    "Firpo 2007": "Firpo, S. (2007). Efficient semiparametric estimation of quantile treatment effects. Econometrica "
    "75, 259–276.",
    "Firth 1993": "Firth, D. (1993). Bias reduction of maximum likelihood estimates. Biometrika 80, 27–38.",
    "Frisch and Waugh 1933": "Frisch, R. and Waugh, F. V. (1933). Partial time regressions as compared with "
    "individual trends. Econometrica 1, 387–401.",
    "Gourieroux et al. 1984": "Gourieroux, C., Monfort, A. and Trognon, A. (1984). Pseudo maximum likelihood methods: "
    "applications to Poisson models. Econometrica 52, 701–720.",
    "Huber 1964": "Huber, P. J. (1964). Robust estimation of a location parameter. Annals of Mathematical Statistics "
    "35, 73–101.",
    "Ke et al. 2017": "Ke, G., Meng, Q., Finley, T., Wang, T., Chen, W., Ma, W., Ye, Q. and Liu, T.-Y. (2017). "
    "LightGBM: a highly efficient gradient boosting decision tree. Advances in Neural Information Processing "
    "Systems 30.",
    "Künzel et al. 2019": "Künzel, S. R., Sekhon, J. S., Bickel, P. J. and Yu, B. (2019). Metalearners for estimating "
    "heterogeneous treatment effects using machine learning. Proceedings of the National Academy of Sciences 116, "
    "4156–4165.",
    "Lazarus et al. 2018": "Lazarus, E., Lewis, D. J., Stock, J. H. and Watson, M. W. (2018). HAR inference: "
    "recommendations for practice. Journal of Business & Economic Statistics 36, 541–559.",
    "Li et al. 2018": "Li, F., Morgan, K. L. and Zaslavsky, A. M. (2018). Balancing covariates via propensity score "
    "weighting. Journal of the American Statistical Association 113, 390–400.",
    "Mundlak 1978": "Mundlak, Y. (1978). On the pooling of time series and cross section data. Econometrica 46, 69–85.",
    "Philip et al. 2020": "Philip, S., Kew, S., van Oldenborgh, G. J., Otto, F., Vautard, R., van der Wiel, K., King, "
    "A., Lott, F., Arrighi, J., Singh, R. and van Aalst, M. (2020). A protocol for probabilistic extreme event "
    "attribution analyses. Advances in Statistical Climatology, Meteorology and Oceanography 6, 177–203.",
    "Robins et al. 1994": "Robins, J. M., Rotnitzky, A. and Zhao, L. P. (1994). Estimation of regression coefficients "
    "when some regressors are not always observed. Journal of the American Statistical Association 89, 846–866.",
    "Rockafellar and Uryasev 2002": "Rockafellar, R. T. and Uryasev, S. (2002). Conditional value-at-risk for general "
    "loss distributions. Journal of Banking & Finance 26, 1443–1471.",
    "Satterthwaite 1946": "Satterthwaite, F. E. (1946). An approximate distribution of estimates of variance "
    "components. Biometrics Bulletin 2, 110–114.",
    "Uehara 2026": "Uehara, E. (2026). SHIFT: robust double machine learning for average dose-response functions "
    "under heavy-tailed contamination. arXiv:2605.00176.",
    "van der Laan and Rubin 2006": "van der Laan, M. J. and Rubin, D. (2006). Targeted maximum likelihood learning. "
    "The International Journal of Biostatistics 2, article 11.",
    "White 1982": "White, H. (1982). Maximum likelihood estimation of misspecified models. Econometrica 50, 1–25.",
    "Woodruff 1952": "Woodruff, R. S. (1952). Confidence intervals for medians and other position measures. Journal "
    "of the American Statistical Association 47, 635–646.",
    "Zou and Donner 2008": "Zou, G. Y. and Donner, A. (2008). Construction of confidence limits about effect "
    "measures: a general approach. Statistics in Medicine 27, 1693–1702.",
}


def cited_in(text: str) -> tuple[str, ...]:
    return tuple(reference for words, reference in REFERENCES.items() if words in text)
